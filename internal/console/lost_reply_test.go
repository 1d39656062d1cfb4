package console_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// replyDropper is a proxy to Redis. It forwards the first command that has a given argument, and fails from then on,
// so the command takes effect and the node cannot tell, as when Redis freezes.
type replyDropper struct {
	server    *redistest.Server
	trigger   atomic.Pointer[[]byte]
	isFailing atomic.Bool
}

func startReplyDropper(t *testing.T) (*replyDropper, *testbed.Redis) {
	t.Helper()
	server := redistest.Start(t)
	dropper := &replyDropper{server: server}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go dropper.serveConnection(client)
		}
	}()
	return dropper, &testbed.Redis{URL: "redis://" + listener.Addr().String(), Mode: server.Mode}
}

func (d *replyDropper) serveConnection(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", d.server.Addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	for buffer := make([]byte, 1<<20); ; {
		count, err := client.Read(buffer)
		if err != nil || d.isFailing.Load() {
			return
		}
		if trigger := d.trigger.Load(); trigger != nil && bytes.Contains(buffer[:count], *trigger) {
			d.isFailing.Store(true)
			client.Close()
		}
		_, _ = server.Write(buffer[:count])
	}
}

// submitWithLostReply submits form, and drops the reply to the command that has argument. retry submits the
// response, which is the form with an error or the error page.
func (d *replyDropper) submitWithLostReply(form *page, argument, label string, changes ...string) (retry func() *page) {
	trigger := []byte("\r\n" + argument + "\r\n")
	d.trigger.Store(&trigger)
	defer d.isFailing.Store(false)
	defer d.trigger.Store(nil)
	failed := form.submit(label, changes...).expect(503)
	if strings.Contains(failed.source, "Try again") {
		label = "Try again"
	}
	return func() *page { return failed.submit(label, changes...) }
}

func (d *replyDropper) countDocuments(t *testing.T, collection string) (count int64) {
	for _, key := range d.server.Client().Keys(t.Context(), "*:document-records:"+collection).Val() {
		count += d.server.Client().HLen(t.Context(), key).Val()
	}
	return count
}

// Each form is first submitted normally, so that Redis has the script of the command whose reply is lost.
func TestRetryAfterLostReplyActsOnce(t *testing.T) {
	t.Parallel()
	dropper, redis := startReplyDropper(t)
	node, receiver := testbed.StartWith(t, testbed.Options{Redis: redis}), testbed.NewReceiver(t)
	browser := signInToConsole(t, node, node.Key)

	for _, form := range []struct{ path, label, resultID, collection string }{
		{"/console/keys", "Create key", "new-key", "api-keys"},
		{"/console/tenants/acme/settings", "Create link", "portal-link", "portal-links"},
	} {
		browser.get(form.path).submit(form.label, "name", "first").expect(200)
		retry := dropper.submitWithLostReply(browser.get(form.path), "new", form.label, "name", "second")
		countBeforeRetry := dropper.countDocuments(t, form.collection)
		result := getText(retry().expect(200).findByID(form.resultID))
		if count := dropper.countDocuments(t, form.collection); countBeforeRetry != 2 || count != 2 {
			t.Errorf("%s has %d documents before the retry and %d after; expected 2", form.collection, countBeforeRetry, count)
		}
		token := result[strings.LastIndex(result, "#")+1:]
		if response := testbed.NewClient(t, node.URL, token).Get("/v1/event-types"); response.Status == 401 {
			t.Errorf("the retry of %s shows an invalid token", form.path)
		}
	}

	const eventCount = 3
	node.Subscribe("acme", receiver.URL, object{"id": "shop"})
	for range eventCount {
		node.Post("/v1/tenants/acme/events", object{"type": "note", "data": 1}).ExpectStatus(202)
	}
	node.WaitForValue("/v1/tenants/acme", "pending", "0")
	confirmation := browser.get("/console/tenants/acme/endpoints/shop/replay").submit("Count events", "only_missing", "").completeBulkJob()
	retry := dropper.submitWithLostReply(confirmation, "replay", "Replay 3 events")
	receiver.WaitForRequests(2 * eventCount)
	node.WaitForValue("/v1/tenants/acme", "pending", "0")
	retry().completeBulkJob().expect(200, "Replayed 3 events")
	node.WaitForValue("/v1/tenants/acme", "pending", "0")
	if count := len(receiver.Requests()); count != 2*eventCount {
		t.Errorf("the endpoint got %d requests; expected %d", count, 2*eventCount)
	}
}
