package egress

import (
	"context"
	"net/netip"
	"time"
)

const (
	hostLookupTimeout = 2 * time.Second
	// Tunnels are reused, so without a cache there would be far more lookups than connections.
	hostCheckTTL        = 30 * time.Second
	maxCachedHostChecks = 16384
)

// hostCheck is the guard's result for the addresses to which a host name resolves on this node.
type hostCheck struct {
	expiresAt time.Time
	done      chan struct{}
	err       error // set before done is closed
}

// checkProxiedHost returns an error if host resolves locally to any blocked address, since the proxy may choose any.
// A name that does not resolve is allowed: behind a proxy, the local resolver often knows no public names.
func (c *Client) checkProxiedHost(ctx context.Context, host string) error {
	if _, err := netip.ParseAddr(host); err == nil {
		return nil // checkTarget has classified it
	}
	c.mu.Lock()
	check, found := c.hostChecks.Get(host)
	if !found || time.Now().After(check.expiresAt) {
		check = &hostCheck{expiresAt: time.Now().Add(hostCheckTTL), done: make(chan struct{})}
		c.hostChecks.Add(host, check)
		go func() {
			defer close(check.done)
			check.err = c.config.checkResolvedAddresses(context.WithoutCancel(ctx), host)
		}()
	}
	c.mu.Unlock()
	select {
	case <-check.done:
		return check.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Config) checkResolvedAddresses(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, hostLookupTimeout)
	defer cancel()
	addresses, _ := c.Resolver.LookupNetIP(ctx, "ip", host) // a nil Resolver is the system resolver
	for _, addr := range addresses {
		if err := c.checkAddress(addr, false); err != nil {
			return err
		}
	}
	return nil
}
