package egress

import (
	"net/http"
	"strings"
	"time"
)

const (
	maxHTTP1Hosts = 16384
	// http1FallbackLifetime is how long a host that sent HTTP_1_1_REQUIRED gets HTTP/1.1 before HTTP/2 is tried again.
	http1FallbackLifetime = time.Hour
)

// roundTripWithFallback sends request, and repeats it over HTTP/1.1 if the server requires that. IIS does for a path
// that needs a client certificate or Windows authentication. The server has not processed such a request.
func (c *Client) roundTripWithFallback(request *http.Request, key poolKey) (*http.Response, error) {
	if !key.http1Only && request.URL.Scheme == "https" {
		key.http1Only = c.requiresHTTP1(request.URL.Host)
	}
	openBody := request.GetBody // pool.roundTrip replaces it
	response, err := c.roundTrip(request, key)
	switch {
	case err == nil || key.http1Only:
		return response, err
	case isHTTP1Required(err):
		c.mu.Lock()
		c.http1Hosts.Add(request.URL.Host, time.Now().Add(http1FallbackLifetime))
		c.mu.Unlock()
	case !isHTTP2NotEstablished(err):
		return nil, err
	}

	repeated := request.Clone(request.Context()) // the HTTP/2 transport may still be reading request
	repeated.GetBody, key.http1Only = openBody, true
	if repeated.Body, err = openBody(); err != nil {
		return nil, err
	}
	return c.roundTrip(repeated, key)
}

func (c *Client) requiresHTTP1(host string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	expiresAt, found := c.http1Hosts.Get(host)
	return found && time.Now().Before(expiresAt)
}

// isHTTP1Required matches the error code of RST_STREAM and GOAWAY frames, for which net/http exports no types.
func isHTTP1Required(err error) bool { return strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") }

// isHTTP2NotEstablished reports whether a new HTTP/2 connection failed before the request was sent. net/http then
// discards the cause, such as a TLS 1.3 alert about the client certificate. Over HTTP/1.1 it reports it.
func isHTTP2NotEstablished(err error) bool {
	return strings.Contains(err.Error(), "http2: client conn could not be established")
}
