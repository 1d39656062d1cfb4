package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	idleTimeout = 30 * time.Second
	// stallTimeout limits a TLS handshake inside a proxy tunnel, and a blocked write on an HTTP/2 connection.
	stallTimeout = 15 * time.Second

	// Pings detect a dead HTTP/2 connection, which would otherwise fail every request assigned to it.
	pingInterval = 10 * time.Second
	pingTimeout  = 5 * time.Second

	maxResponseHeaderBytes = 64 << 10
	streamWindow           = 64 << 10
	connectionWindow       = 1 << 20

	// A request that fits in the write buffer takes one write call. A large buffer on each of 4,096 connections would
	// take 128 MiB, so only bodies above maxSmallBodyBytes use the transport with large buffers.
	smallBufferBytes, largeBufferBytes = 4 << 10, 32 << 10
	maxSmallBodyBytes                  = smallBufferBytes - 768
	maxIdleSmall, maxIdleLarge         = 2048, 1024

	maxRetries = 2
)

var errConnectionsStale = errors.New("too many retries on closed idle connections")

// pool holds the connections for one TLS configuration and HTTP version setting.
type pool struct {
	small, large *http.Transport
	noKeepAlive  *http.Transport // opens a new connection for each request
}

func (c *Config) newPool(tlsConfig *tls.Config, http1Only bool, onDial func()) *pool {
	tlsConfig = withCompatibleTLS(tlsConfig)
	if tlsConfig.NextProtos = []string{"h2", "http/1.1"}; http1Only {
		tlsConfig.NextProtos = []string{"http/1.1"}
	}
	p := &pool{
		small:       c.newTransport(tlsConfig, onDial, smallBufferBytes, maxIdleSmall),
		large:       c.newTransport(tlsConfig, onDial, largeBufferBytes, maxIdleLarge),
		noKeepAlive: c.newTransport(tlsConfig, onDial, smallBufferBytes, 0),
	}
	p.noKeepAlive.DisableKeepAlives = true
	return p
}

func (c *Config) newTransport(tlsConfig *tls.Config, onDial func(), writeBuffer, maxIdle int) *http.Transport {
	transport := &http.Transport{
		Protocols:              new(http.Protocols),
		TLSClientConfig:        tlsConfig.Clone(),
		TLSHandshakeTimeout:    stallTimeout,
		DisableCompression:     true,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		WriteBufferSize:        writeBuffer,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout:               pingInterval,
			PingTimeout:                   pingTimeout,
			WriteByteTimeout:              stallTimeout,
			MaxReadFrameSize:              streamWindow,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
		},
	}
	transport.Protocols.SetHTTP1(true)
	transport.Protocols.SetHTTP2(slices.Contains(tlsConfig.NextProtos, "h2"))

	// The guard's rules depend on the URL scheme, which a dial hook cannot see, so each scheme has its own dialer.
	httpDialer, httpsDialer := &net.Dialer{Resolver: c.Resolver}, &net.Dialer{Resolver: c.Resolver}
	dialTLSConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.Proxy == nil {
		httpDialer.Control, httpsDialer.Control = c.newDialControl(true), c.newDialControl(false)
		dialTLSConfig = tlsConfig.Clone()
	} else {
		// Both dialers connect only to the operator's proxy, so they need no guard. TLSClientConfig applies inside tunnels.
		transport.Proxy = http.ProxyURL(c.Proxy)
		transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return proxyStatusError(response.StatusCode)
			}
			return nil
		}
	}
	transport.DialContext = c.withDialTimeout(c.sockets.wrapDial(httpDialer.DialContext), onDial)
	transport.DialTLSContext = c.withDialTimeout(withTLSHandshake(c.sockets.wrapDial(httpsDialer.DialContext), dialTLSConfig), onDial)
	return transport
}

type deadlineKey struct{}

// WithDeadline is [context.WithDeadline] for requests to a Client. net/http passes a dial the values of the request's
// context but not its deadline, so without this, dials to an unresponsive host would accumulate after their attempts end.
func WithDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithValue(ctx, deadlineKey{}, deadline), deadline)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (c *Config) withDialTimeout(dial dialFunc, onDial func()) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		onDial()
		deadline, ok := ctx.Value(deadlineKey{}).(time.Time)
		if !ok {
			deadline = time.Now().Add(stallTimeout)
		}
		limit := time.Until(deadline)
		if c.Proxy != nil {
			limit /= 2 // time out before the attempt does, so that the failure is attributed to the proxy
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		conn, err := dial(ctx, network, address)
		if err == nil && ctx.Value(tunnelKey{}) != nil {
			conn = newTunnel(conn, deadline)
		}
		return conn, err
	}
}

// roundTrip sends request, and retries if the peer had already closed the reused connection.
//
// net/http retries a POST only if the header map has an Idempotency-Key entry; a nil entry is not sent. It would retry
// on every idle connection, so a request that crashes its handler could arrive hundreds of times. After maxRetries,
// the final try therefore uses a new connection, where a failure cannot be due to a stale connection.
func (p *pool) roundTrip(request *http.Request) (*http.Response, error) {
	if _, set := request.Header["Idempotency-Key"]; !set {
		request.Header["Idempotency-Key"] = nil
	}
	openBody, retryCount := request.GetBody, 0
	request.GetBody = func() (io.ReadCloser, error) {
		if retryCount++; retryCount > maxRetries {
			return nil, errConnectionsStale
		}
		return openBody()
	}
	transport := p.small
	if request.ContentLength > maxSmallBodyBytes {
		transport = p.large
	}
	response, err := transport.RoundTrip(request)
	if !errors.Is(err, errConnectionsStale) {
		return response, err
	}

	last := *request
	last.GetBody = openBody
	if last.Body, err = openBody(); err != nil {
		return nil, err
	}
	return p.noKeepAlive.RoundTrip(&last)
}

func (p *pool) closeIdle() {
	p.small.CloseIdleConnections()
	p.large.CloseIdleConnections()
}
