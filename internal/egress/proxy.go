package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"syscall"
	"time"
)

// proxyProbeTimeout starts after the attempt's timeout, so it must be well below the lease margin.
const proxyProbeTimeout = 2 * time.Second

// wrapProxyError wraps err in the same way as net/http wraps a failure to connect to a proxy.
func wrapProxyError(err error) error { return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err} }

// ClassifyError wraps an error from Do or GetAuthorization as a proxy failure if the proxy caused it. A timeout or a
// broken response is ambiguous: a healthy proxy also sends nothing while it dials a host that drops packets, and some
// close the connection to deny a host. In those cases probeProxy decides.
func (c *Client) ClassifyError(err error) error {
	if c.config.Proxy == nil || IsLocalFailure(err) || !IsTimeout(err) && !isBrokenResponse(err) {
		return err
	}
	_, probeErr, _ := c.proxyProbes.Do("", func() (any, error) { return nil, c.config.probeProxy() })
	if probeErr == nil || IsTimeout(err) && isBrokenResponse(probeErr) { // a proxy that closes the probe's connection is not hung
		return err
	}
	return wrapProxyError(probeErr)
}

// brokenResponsePattern matches errors for which net/http exports no types. The last two occur when the peer closes
// the connection or sends data before the request is written.
var brokenResponsePattern = regexp.MustCompile(`malformed HTTP|server closed idle connection|readLoopPeekFailLocked`)

func isBrokenResponse(err error) bool {
	return errors.Is(err, errTunnelClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) ||
		brokenResponsePattern.MatchString(err.Error())
}

// probeProxy returns nil if the proxy sends any response to OPTIONS *, which involves no upstream host.
func (c *Config) probeProxy() error {
	ctx, cancel := context.WithTimeout(context.Background(), proxyProbeTimeout)
	defer cancel()
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Resolver: c.Resolver, Timeout: proxyProbeTimeout}).DialContext,
		TLSHandshakeTimeout: proxyProbeTimeout,
		DisableKeepAlives:   true,
	}
	request := &http.Request{
		Method: http.MethodOptions,
		URL:    &url.URL{Scheme: c.Proxy.Scheme, Host: c.Proxy.Host, Opaque: "*"},
		Header: http.Header{"Max-Forwards": {"0"}},
	}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err == nil {
		_ = response.Body.Close()
	}
	return err
}

var errTunnelClosed = errors.New("the egress proxy closed the connection instead of opening a tunnel to this host")

// tunnelKey marks the context of a request whose dial is followed by CONNECT.
type tunnelKey struct{}

// tunnel wraps a proxy connection for CONNECT. Without it, net/http would wait one minute for the CONNECT response
// regardless of the request's deadline, and a connection closed by the proxy would be reported as closed by the endpoint.
type tunnel struct {
	net.Conn
	responseStarted bool // part of the CONNECT response has been read
	established     bool // the CONNECT response is complete and the TLS handshake has started
}

func newTunnel(conn net.Conn, deadline time.Time) *tunnel {
	_ = conn.SetDeadline(deadline)
	return &tunnel{Conn: conn}
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if !t.established && n > 0 {
		t.responseStarted = true
	}
	return n, t.wrapError(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	if !t.established && t.responseStarted {
		t.established = true
		_ = t.SetDeadline(time.Time{})
	}
	n, err := t.Conn.Write(p)
	return n, t.wrapError(err)
}

// wrapError replaces an I/O error during CONNECT with errTunnelClosed.
func (t *tunnel) wrapError(err error) error {
	if err == nil || t.established || IsTimeout(err) {
		return err
	}
	return errTunnelClosed
}
