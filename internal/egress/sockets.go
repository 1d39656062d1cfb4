package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// socketsPerDial covers the concurrent A and AAAA queries, and then the concurrent IPv6 and IPv4 connection attempts.
const socketsPerDial = 2

var errSocketLimit = fmt.Errorf("all outbound sockets are in use: %w", syscall.EMFILE)

// socketLimiter limits the open sockets of all pools together. A nil socketLimiter has no limit.
type socketLimiter struct {
	limit     int64
	openCount atomic.Int64
	closeIdle func()
}

func (l *socketLimiter) tryReserveDial() bool {
	if l.openCount.Add(socketsPerDial) > l.limit {
		l.openCount.Add(-socketsPerDial)
		return false
	}
	return true
}

// wrapDial returns a dial function that closes idle connections when the limit is reached, and fails if none was idle.
func (l *socketLimiter) wrapDial(dial dialFunc) dialFunc {
	if l == nil {
		return dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if !l.tryReserveDial() {
			if l.closeIdle(); !l.tryReserveDial() {
				return nil, errSocketLimit
			}
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			l.openCount.Add(-socketsPerDial)
			return nil, err
		}
		l.openCount.Add(1 - socketsPerDial)
		return &countedConn{Conn: conn, release: sync.OnceFunc(func() { l.openCount.Add(-1) })}, nil
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// withTLSHandshake is [tls.Dialer] for an arbitrary dial function. net/http negotiates HTTP/2 only on a *tls.Conn,
// so a countedConn must be below the TLS layer.
func withTLSHandshake(dial dialFunc, config *tls.Config) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		hostConfig := config.Clone()
		var err error
		if hostConfig.ServerName, _, err = net.SplitHostPort(address); err != nil {
			return nil, err
		}
		rawConn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		conn := tls.Client(rawConn, hostConfig)
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = rawConn.Close()
			return nil, err
		}
		return conn, nil
	}
}
