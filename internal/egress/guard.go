package egress

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// blockedError is a rejection by the SSRF guard. Callers prefix its text with the subject ("the URL", or a field name).
// It omits the IP address, which would reveal to a customer what an internal name resolves to.
type blockedError string

func (e blockedError) Error() string { return string(e) }

const errPlainHTTP blockedError = "uses plain http://; use https://, or have the operator allow it with --allow-http or, for a private network, --allow-networks"

// numericHost matches hosts that resolvers and proxies may parse as IPv4, such as 127.1, 2130706433 and 0x7f000001.
var numericHost = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

// CheckURL returns an error for field if the guard blocks rawURL. It does no DNS lookup; the dialer checks resolved addresses.
func (c *Client) CheckURL(field, rawURL string) error {
	target, err := webhook.ParseURL(field, rawURL)
	if err != nil {
		return err
	}
	if err := c.config.checkTarget(target); err != nil {
		appErr := apperr.InvalidField(field, "%v", err)
		appErr.Code = "address_not_allowed"
		return appErr
	}
	return nil
}

func (c *Config) checkTarget(target *url.URL) error {
	plainHTTP := target.Scheme == "http"
	host := strings.TrimRight(strings.ToLower(target.Hostname()), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return c.checkAddress(addr, plainHTTP)
	}
	switch {
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		if c.checkAddress(netip.IPv6Loopback(), plainHTTP) == nil {
			return nil
		}
		return c.checkAddress(netip.AddrFrom4([4]byte{127, 0, 0, 1}), plainHTTP)
	case numericHost.MatchString(host):
		return blockedError("has a host that is neither a name nor an IP address in standard notation")
	case plainHTTP && !c.AllowHTTP && (len(c.AllowNetworks) == 0 || c.Proxy != nil):
		// In the other cases the name may resolve into AllowNetworks, so the dialer decides.
		return errPlainHTTP
	}
	return nil
}

func (c *Config) checkAddress(addr netip.Addr, plainHTTP bool) error {
	addr = unwrapNAT64(addr.WithZone("").Unmap())
	if slices.ContainsFunc(c.AllowNetworks, func(network netip.Prefix) bool { return network.Contains(addr) }) {
		return nil
	}
	if kind := classifyAddress(addr); kind != "" {
		return blockedError("points to " + kind + " address, which the operator has not allowed with --allow-networks")
	}
	if plainHTTP && !c.AllowHTTP {
		return errPlainHTTP
	}
	return nil
}

// newDialControl returns a net.Dialer.Control hook. It checks each socket's address after DNS resolution and before
// connect, which defeats DNS rebinding.
func (c *Config) newDialControl(plainHTTP bool) func(network, address string, _ syscall.RawConn) error {
	return func(_, address string, _ syscall.RawConn) error {
		destination, err := netip.ParseAddrPort(address)
		if err != nil {
			return blockedError("does not resolve to an IP address")
		}
		return c.checkAddress(destination.Addr(), plainHTTP)
	}
}
