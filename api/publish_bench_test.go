package api_test

import (
	"bytes"
	jsonv1 "encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func newEventOfSize(size int) []byte {
	var lines []string
	for i := range size / 100 {
		lines = append(lines, fmt.Sprintf(`{"sku":"SKU-%05d","name":"A cotton shirt, striped, size M","quantity":%d,"price":%d.50,"gift":false}`, i, i%7, i))
	}
	return []byte(`{"type":"order.paid","data":{"order":42,"lines":[` + strings.Join(lines, ",") + `]}}`)
}

func BenchmarkParsePublishRequest(b *testing.B) {
	for _, size := range []int{1000, 20_000} {
		body := newEventOfSize(size)
		b.Run(fmt.Sprint(size, "/recapito"), func(b *testing.B) {
			for b.Loop() {
				if _, err := webhook.ParsePublishRequest(bytes.Clone(body)); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint(size, "/encoding-json"), func(b *testing.B) {
			for b.Loop() {
				var event struct {
					Type string
					Data jsonv1.RawMessage
				}
				if err := jsonv1.NewDecoder(bytes.NewReader(body)).Decode(&event); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkPublish exercises the handler, the service and the store, for profiling.
func BenchmarkPublish(b *testing.B) {
	n, body := startNode(b), newEventOfSize(1000)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		request := httptest.NewRequest(post, acme+"/events", bytes.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+testbed.RootKey)
		for pb.Next() {
			request.Body = io.NopCloser(bytes.NewReader(body))
			recorder := httptest.NewRecorder()
			if n.handler.ServeHTTP(recorder, request); recorder.Code != http.StatusAccepted {
				b.Error(recorder.Body)
				return
			}
		}
	})
}
