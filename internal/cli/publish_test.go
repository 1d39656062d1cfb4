package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// buildNumberedEvents returns JSON Lines whose data values are the integers from..to.
func buildNumberedEvents(from, to int) string {
	var lines strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintf(&lines, `{"type":"n","data":%d}`+"\n", n)
	}
	return lines.String()
}

// expectNumberedEvents checks that the tenant has exactly the events of buildNumberedEvents(1, count), in order.
func (u user) expectNumberedEvents(count int) {
	u.Helper()
	events := u.listEvents()
	expectEqual(u, "events stored", len(events), count)
	for i, event := range events {
		if string(event.Data) != fmt.Sprint(i+1) {
			u.Fatalf("event %d has the data %s", i+1, event.Data)
		}
	}
}

const resumeFlagPattern = `--resume (\S+)`

func TestPublishOne(t *testing.T) {
	u := newUser(t)
	const data = `{"b": 1.10, "a": "<é>"}`
	args := []string{"publish", "order.paid", "--id", "paid-42", "--tag", "a,b", "--ordering-key", "k", "--timestamp", "2027-01-02T19:00:00+01:00"}
	u.withStdin(data + "\n").run(append(args, "--data", "@-")...).expectOutput("Published order.paid as paid-42")
	u.run(append(args, "--data", data)...).expectOutput("already published")
	u.runWithExitCode(1, append(args, "--data", "{b:1}")...).expectOutput("--data", "column 2", "@FILE")

	event := u.listEvents()[0]
	expectEqual(t, "event", fmt.Sprint(string(event.Data), event.Tags, event.OrderingKey, event.Timestamp), data+"[a,b]k2027-01-02 18:00:00 +0000 UTC")
}

func TestPublishFileInEveryFormat(t *testing.T) {
	u := newUser(t)
	const first, second = "{\"n\": 1.10,\n  \"s\": \"é😀\\ud83d\", \"n\": 2}", `null`
	a, b := "{\n  \"type\": \"a\",\n  \"data\": "+first+"\n}", `{"data":`+second+`,"type":"b"}`
	windows := strings.ReplaceAll(a+"\n\n  \n"+b+"\n", "\n", "\r\n")
	formats := []string{
		a + "\n" + b, "[" + a + ",\n" + b + "]\n", "[" + a + "]\n[]\n[" + b + "]", "\ufeff" + windows,
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(windows)),
	}
	for _, content := range formats {
		u.run("publish", "--file", u.writeTempFile(content)).expectOutput("Published 2 events")
	}
	u.withStdin("\n").run("publish", "--file", "-").expectOutput("Published 0 events")

	var got string
	for _, event := range u.listEvents() {
		got += event.Type + string(event.Data)
	}
	expectEqual(t, "stored", got, strings.Repeat("a"+first+"b"+second, len(formats)))
}

func TestPublishFileStopsAtInvalidLine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ line, cause string }{
		"unclosed":      {`{"type":"n","data":4`, "invalid character '{' after object value (expecting ',' or '}') (line 6, column 1)"},
		"unknown field": {`{"type":"n","data":4,"tag":"x"}`, "did you mean tags?"},
		"Latin-1":       {"{\"type\":\"n\",\"data\":\"\xe9\"}", "save the file as UTF-8"},
		"no object":     {`"hello"`, "is not an event"},
		"batch body":    {`{"events":[]}`, "jq .events"},
		"bad type":      {`{"type":"a b","data":4}`, "line 5: type must be"},
		"too large":     {`{"type":"n","data":"` + strings.Repeat("x", 1<<20) + `"}`, "--max-payload"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.runWithExitCode(1, "publish", "--file", u.writeTempFile(buildNumberedEvents(1, 3)+"\n"+c.line+"\n"+buildNumberedEvents(5, 6))).
				expectOutput("recapito: line 5: ", c.cause, "Published 3 events in tenant "+u.name+", up to line 3, and nothing after that.")
			u.expectNumberedEvents(3)
		})
	}
}

func TestPublishFileResumes(t *testing.T) {
	u := newUser(t)
	u.node.Post("/v1/tenants/"+u.name+"/events", `{"id":"taken","type":"n","data":1}`).ExpectStatus(http.StatusAccepted)
	type result struct {
		Published int
		ErrorLine int `json:"error_line"`
		Resume    string
	}
	stopped := decodeOutput[result](u.runWithExitCode(1, "publish", "--json", "--file", u.writeTempFile(buildNumberedEvents(2, 700)+`{"id":"taken","type":"n","data":701}`+"\n"+buildNumberedEvents(702, 1100))))
	expectEqual(t, "stopped", stopped, result{699, 700, stopped.Resume})
	u.expectNumberedEvents(700)

	for _, other := range []string{buildNumberedEvents(701, 1500), buildNumberedEvents(701, 702)} {
		u.runWithExitCode(1, "publish", "--file", u.writeTempFile(other), "--resume", stopped.Resume).expectOutput("--resume requires the same file", "Nothing was published.")
	}
	u.run("publish", "--file", u.writeTempFile(buildNumberedEvents(2, 1100)), "--resume", stopped.Resume).expectOutput("Published 400 events")
	u.expectNumberedEvents(1100)
}

func TestPublishFileResumesAfterLostResponse(t *testing.T) {
	u := newUser(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(u.node.URL)))
	var requests atomic.Int64
	stored := make(chan struct{})
	lossyProxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			proxy.ServeHTTP(w, r)
		case 2: // the retry of this request must not create duplicates either
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			close(stored)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(lossyProxy.Close)

	file := u.writeTempFile(buildNumberedEvents(1, 1200))
	p := u.start(nil, "publish", "--file", file, "--url", lossyProxy.URL)
	<-stored
	p.interrupt().expectExit(130).expectOutput("retrying in", "may have been stored without a response")
	u.run("publish", "--file", file, "--resume", p.waitForOutput(resumeFlagPattern)).expectOutput("already published")
	u.expectNumberedEvents(1200)
}

func TestPublishFileDoesNotWaitForASlowPipe(t *testing.T) {
	u := newUser(t)
	stdin, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	defer pipe.Close()
	p := u.start(stdin, "publish", "--file", "-")
	for n := 1; n <= 2; n++ {
		must(io.WriteString(pipe, buildNumberedEvents(n, n)))
		testbed.WaitUntil(t, func() error {
			if events := u.listEvents(); len(events) < n {
				return fmt.Errorf("%d events are stored, expected %d", len(events), n)
			}
			return nil
		})
	}
	p.interrupt().expectExit(130).expectOutput("interrupted", "Published ")
}

func TestPublishFileLimitsBatchBytes(t *testing.T) {
	u := newUser(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(u.node.URL)))
	limitingProxy := httptest.NewServer(http.MaxBytesHandler(proxy, 3<<20))
	t.Cleanup(limitingProxy.Close)
	large := `{"type":"n","data":"` + strings.Repeat("x", 50_000) + "\"}\n"
	u.run("publish", "--url", limitingProxy.URL, "--file", u.writeTempFile(strings.Repeat(large, 140))).expectOutput("Published 140 events")
}
