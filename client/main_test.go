package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// node is shared by the tests and the examples, each of which uses its own tenant.
var node *testbed.Node

func TestMain(m *testing.M) {
	testbed.Run(func(t testbed.T) {
		node = testbed.Start(t)
		for name, value := range map[string]string{"RECAPITO_URL": node.URL, "RECAPITO_API_KEY": node.Key} {
			if err := os.Setenv(name, value); err != nil {
				t.Fatalf("%v", err)
			}
		}
		m.Run()
	})
}

// must returns value, and panics if err is not nil.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newClient(config client.Config) *client.Client {
	if config.URL == "" {
		config.URL = node.URL
	}
	if config.APIKey == "" {
		config.APIKey = node.Key
	}
	return must(client.New(config))
}

// newTenant returns a tenant with a unique name, so that tests can run with -count.
func newTenant(config client.Config) client.Tenant { return newClient(config).Tenant(client.NewID()) }

// startProxy starts a reverse proxy for node and returns its URL. handle receives each request's number, starting at 1.
func startProxy(t *testing.T, handle func(number int64, w http.ResponseWriter, r *http.Request, node http.Handler)) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(node.URL)))
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(requests.Add(1), w, r, proxy) }))
	t.Cleanup(server.Close)
	return server.URL
}

// dropResponse forwards r to node, and then aborts the connection without a response.
func dropResponse(r *http.Request, node http.Handler) {
	node.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func writeRetryableError(w http.ResponseWriter, status int, retryAfter string) {
	w.Header().Set("Retry-After", retryAfter)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, `{"code": "busy", "detail": "try later"}`)
}
