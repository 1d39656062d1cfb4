package dispatcher_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// BenchmarkSend compares Send with a minimal signed POST through net/http. Both figures include the receiver.
func BenchmarkSend(b *testing.B) {
	server := startCountingServer(b, nil, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	sender, sub := newLoopbackSender(b), newSubscription(b, server.URL+"/hooks")
	client := &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	defer client.CloseIdleConnections()

	for _, size := range []int{1 << 10, 20 << 10} {
		event := *testEvent
		event.Data = []byte(`"` + strings.Repeat("a", size) + `"`)
		for name, send := range map[string]func() bool{
			"sender": func() bool { return sender.Send(b.Context(), sub, &event, 1).StatusCode == http.StatusOK },
			"plain": func() bool {
				body := fmt.Appendf(nil, `{"data":%s,"id":%q,"timestamp":%q,"type":%q}`, []byte(event.Data), event.ID, event.Timestamp, event.Type)
				now, mac := fmt.Sprint(time.Now().Unix()), hmac.New(sha256.New, []byte(sub.Secrets.Current.Text))
				mac.Write([]byte(now + "."))
				mac.Write(body)
				request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, sub.URL, bytes.NewReader(body))
				for name, value := range map[string]string{
					"Content-Type": "application/json; charset=utf-8", "X-Webhook-Id": event.ID, "X-Webhook-Type": event.Type, "X-Webhook-Attempt": "1",
					"X-Webhook-Timestamp": now, "X-Webhook-Signature": fmt.Sprintf("t=%s,v1=%x", now, mac.Sum(nil)),
				} {
					request.Header.Set(name, value)
				}
				response, err := client.Do(request)
				return err == nil && response.Body.Close() == nil
			},
		} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				b.SetParallelism(16)
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						if !send() {
							b.Error("the request failed")
						}
					}
				})
			})
		}
	}
}
