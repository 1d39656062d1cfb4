package dispatcher_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSendRecordsTheAttempt(t *testing.T) {
	t.Parallel()
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, internal := r.Header["Idempotency-Key"]
		w.WriteHeader(http.StatusAccepted)
		_, _ = fmt.Fprint(w, r.RequestURI, " ", user, ":", password, " ", r.Header.Get("X-Webhook-Attempt"), " ", internal)
	})
	before := time.Now()
	got := newLoopbackSender(t).Send(t.Context(), newSubscription(t, server.urlWithHost("u:p%40x@127.0.0.1")+"/a%2Fb?x=%2F&a=1&a=2"), testEvent, 4)
	expectResult(t, got, dispatcher.NoFault, 202, "")
	if got.Response != "/a%2Fb?x=%2F&a=1&a=2 u:p@x 4 false" || got.URL != server.URL+"/a%2Fb" || got.Number != 4 || got.StartedAt.Before(before) {
		t.Errorf("got %+v", got)
	}
}

func TestSendAccepts2xxWithAnyBody(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificateFor(t, "hooks.test", time.Hour)
	const hugeSize = 100 << 20
	for name, handler := range map[string]http.HandlerFunc{
		"huge": func(w http.ResponseWriter, _ *http.Request) {
			if _, err := io.CopyN(w, repeatReader('a'), hugeSize); err == nil {
				t.Error("the whole response body was read")
			}
		},
		"unterminated": func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, ".")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(100 * time.Millisecond)
			}
		},
		"binary": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.Repeat("\xff\x00é", 1000))
		},
		"wrong Content-Encoding": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, "plain")
		},
		"truncated": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "cut")
		},
	} {
		for _, protocol := range []string{"http/1.1", "h2"} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				server := startCountingServer(t, newServerTLSConfig(certificate, protocol), handler)
				sub := newSubscription(t, server.urlWithHost("hooks.test"), withTLS(webhook.TLS{CA: certificate.CertPEM}))
				got := newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1)
				expectResult(t, got, dispatcher.NoFault, 200, "")
				if got.Response == "" || len(got.Response) > webhook.MaxResponseBytes || !utf8.ValidString(got.Response) {
					t.Errorf("stored response body is %q", got.Response)
				}
				if server.requests.Load() != 1 || got.DurationMS >= time.Minute.Milliseconds() {
					t.Errorf("%d requests in %d ms", server.requests.Load(), got.DurationMS)
				}
			})
		}
	}
}

type repeatReader byte

func (e repeatReader) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = byte(e)
	}
	return len(buffer), nil
}

func TestSendErrorMessages(t *testing.T) {
	t.Parallel()
	otherServer := startCountingServer(t, nil, respondOK)
	reset := hijackConnection(func(conn *net.TCPConn) { _ = conn.SetLinger(0) })
	upgrade := hijackConnection(func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	for _, test := range []struct {
		handler   http.HandlerFunc
		fault     dispatcher.Fault
		status    int
		errorText string
	}{
		{respondRaw("HTTP/1.1 500 hunter2\r\n\r\n"), dispatcher.NoFault, 500, "the endpoint returned 500 Internal Server Error"},
		{respondRaw("HTTP/1.1 407 No\r\n\r\n"), dispatcher.NoFault, 407, "returned 407"},
		{respondRaw("HTTP/1.1 307 Go\r\nLocation: " + otherServer.URL + "\r\n\r\n"), dispatcher.NoFault, 307, "redirects are not followed"},
		{respondRaw("HTTP/1.1 302 Go\r\nLocation: " + otherServer.URL + "\r\n\r\n"), dispatcher.NoFault, 302, "redirects are not followed"},
		{upgrade, dispatcher.NoFault, 101, "returned 101"},
		{reset, dispatcher.Unreachable, 0, "reset"},
		{respondRaw(""), dispatcher.Unreachable, 0, "closed before a complete response"},
		{respondRaw("HTTP/1.1 200 OK\r\nServer: a\r\n"), dispatcher.Unreachable, 0, "closed before a complete response"},
		{respondRaw("hunter2\r\n\r\n"), dispatcher.Unreachable, 0, "not valid HTTP"},
		{respondRaw("HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 70<<10) + "\r\n\r\n"), dispatcher.Unreachable, 0, "larger than 64 KiB"},
	} {
		got := newLoopbackSender(t).Send(t.Context(), newSubscription(t, startCountingServer(t, nil, test.handler).URL+"?key=hunter2"), testEvent, 1)
		expectResult(t, got, test.fault, test.status, test.errorText)
		if strings.Contains(got.Error+got.URL, "hunter2") {
			t.Errorf("the attempt record contains the query string or text from the peer: %+v", got)
		}
	}
	if otherServer.connections.Load() != 0 {
		t.Error("a redirect was followed")
	}

	sender := newLoopbackSender(t)
	expectResult(t, sender.Send(t.Context(), newSubscription(t, otherServer.urlWithHost("nowhere.test")), testEvent, 1), dispatcher.Unreachable, 0, "not found in DNS")
	expectResult(t, sender.Send(t.Context(), newSubscription(t, "https"+otherServer.URL[4:]), testEvent, 1), dispatcher.Unreachable, 0, "does not use TLS")
	expectResult(t, sender.Send(t.Context(), newSubscription(t, reserveClosedPortURL(t, otherServer)), testEvent, 1), dispatcher.Unreachable, 0, "refused")
}

// reserveClosedPortURL returns a URL with the local port of an open client connection. Nothing listens on that
// port, and no other test can bind it.
func reserveClosedPortURL(t *testing.T, server *countingServer) string {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func TestSendDistinguishesTimeoutFromCancellation(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := startCountingServer(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/interrupt" {
			interrupt()
		}
		<-r.Context().Done()
	})
	sender := newLoopbackSender(t)
	shortTimeoutSub := newSubscription(t, server.URL, withTimeout(50*time.Millisecond))
	expectResult(t, sender.Send(ctx, shortTimeoutSub, testEvent, 1), dispatcher.TimedOut, 0, "timed out after 50ms")
	expectResult(t, sender.Send(ctx, newSubscription(t, server.URL+"/interrupt"), testEvent, 1), dispatcher.Interrupted, 0, "interrupted")
}

func TestSendParsesRetryAfter(t *testing.T) {
	t.Parallel()
	sender := newLoopbackSender(t)
	for value, expected := range map[string]time.Duration{
		"120": 2 * time.Minute, "0.5": 500 * time.Millisecond, "-1": 0, "NaN": 0, "soon": 0,
		"99999999999999999999":          (1<<31 - 1) * time.Second,
		"Sat, 02 Jan 2027 18:01:30 GMT": 90 * time.Second,
		"Sat, 02 Jan 2027 17:00:00 GMT": 0,
	} {
		server := startCountingServer(t, nil, respondRaw("HTTP/1.1 429 Wait\r\nDate: Sat, 02 Jan 2027 18:00:00 GMT\r\nRetry-After: "+value+"\r\n\r\n"))
		if got := sender.Send(t.Context(), newSubscription(t, server.URL), testEvent, 1); got.RetryAfter != expected || got.StatusCode != http.StatusTooManyRequests {
			t.Errorf("%s: got %+v, expected %v", value, got, expected)
		}
	}
}

// sendConcurrently makes attemptsPerWorker attempts on each of workerCount goroutines, and expects all to succeed.
func sendConcurrently(t *testing.T, sender *dispatcher.Sender, sub *webhook.Subscription, workerCount, attemptsPerWorker int) {
	t.Helper()
	var group sync.WaitGroup
	for range workerCount {
		group.Go(func() {
			for i := 0; i < attemptsPerWorker && !t.Failed(); i++ {
				expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, 200, "")
			}
		})
	}
	group.Wait()
}

func TestSendReusesConnectionsAndRetriesClosedOnes(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int64
	respondAndClose := respondRaw("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n") // omits Connection: close, then closes
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if requestCount.Add(1)%250 == 0 {
			respondAndClose(w, r)
			return
		}
		_, _ = io.CopyN(w, repeatReader('a'), 3*webhook.MaxResponseBytes)
	})
	sendConcurrently(t, newLoopbackSender(t), newSubscription(t, server.URL), 10, 500)
	if connections := server.connections.Load(); connections >= 100 {
		t.Errorf("5,000 deliveries took %d connections", connections)
	}

	closingServer := startCountingServer(t, nil, respondAndClose)
	sendConcurrently(t, newLoopbackSender(t), newSubscription(t, closingServer.URL), 10, 30)
}

func TestSendReusesConnectionsAcrossBursts(t *testing.T) {
	t.Parallel()
	const burst = 120 // above net/http's default MaxIdleConns of 100
	var requestCount atomic.Int64
	release := make(chan struct{}, burst)
	server := startCountingServer(t, nil, func(http.ResponseWriter, *http.Request) {
		if requestCount.Add(1)%burst == 0 {
			for range burst {
				release <- struct{}{}
			}
		}
		<-release
	})
	sender, sub := newLoopbackSender(t), newSubscription(t, server.URL)
	for range 10 {
		sendConcurrently(t, sender, sub, burst, 1)
	}
	if connections := server.connections.Load(); connections > 2*burst {
		t.Errorf("ten bursts of %d took %d connections", burst, connections)
	}
}

func TestSendLimitsRetriesOnIdleConnections(t *testing.T) {
	t.Parallel()
	const idle = 20
	var barrier sync.WaitGroup
	barrier.Add(idle)
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			respondRaw("")(w, r)
			return
		}
		barrier.Done()
		barrier.Wait()
	})
	sender := newLoopbackSender(t)
	sendConcurrently(t, sender, newSubscription(t, server.URL), idle, 1)
	expectResult(t, sender.Send(t.Context(), newSubscription(t, server.URL+"/crash"), testEvent, 1), dispatcher.Unreachable, 0, "closed")
	if requestCount := server.requests.Load() - idle; requestCount > 4 {
		t.Errorf("one attempt arrived %d times", requestCount)
	}
}

func TestTestAttemptHasMillisecondPrecision(t *testing.T) {
	t.Parallel()
	attempt := newLoopbackSender(t).Test(t.Context(), newSubscription(t, startCountingServer(t, nil, respondOK).URL), testEvent)
	if at := attempt.StartedAt; at.IsZero() || at.Nanosecond()%int(time.Millisecond) != 0 {
		t.Errorf("StartedAt is %v, expected millisecond precision", at)
	}
}
