package egress

import "net/netip"

// specialRanges lists the blocked ranges: IANA's special-purpose address registries, plus multicast. Ranges that
// embed an IPv4 address are blocked entirely, because a gateway would translate them. The first match determines kind.
var specialRanges = []struct {
	prefix netip.Prefix
	kind   string
}{
	{netip.MustParsePrefix("0.0.0.0/8"), "an unspecified"},
	{netip.MustParsePrefix("10.0.0.0/8"), "a private"},
	{netip.MustParsePrefix("100.64.0.0/10"), "a carrier-grade NAT"},
	{netip.MustParsePrefix("127.0.0.0/8"), "a loopback"},
	{netip.MustParsePrefix("168.63.129.16/32"), "a cloud platform"}, // Azure's host services, outside any special range
	{netip.MustParsePrefix("169.254.0.0/16"), "a link-local"},
	{netip.MustParsePrefix("172.16.0.0/12"), "a private"},
	{netip.MustParsePrefix("192.0.0.0/24"), "a protocol assignment"},
	{netip.MustParsePrefix("192.0.2.0/24"), "a documentation"},
	{netip.MustParsePrefix("192.31.196.0/24"), "an AS112"},
	{netip.MustParsePrefix("192.52.193.0/24"), "a multicast relay"},
	{netip.MustParsePrefix("192.88.99.0/24"), "a 6to4 relay"},
	{netip.MustParsePrefix("192.168.0.0/16"), "a private"},
	{netip.MustParsePrefix("192.175.48.0/24"), "an AS112"},
	{netip.MustParsePrefix("198.18.0.0/15"), "a benchmarking"},
	{netip.MustParsePrefix("198.51.100.0/24"), "a documentation"},
	{netip.MustParsePrefix("203.0.113.0/24"), "a documentation"},
	{netip.MustParsePrefix("224.0.0.0/4"), "a multicast"},
	{netip.MustParsePrefix("240.0.0.0/4"), "a reserved"},

	{netip.MustParsePrefix("::/128"), "an unspecified"},
	{netip.MustParsePrefix("::1/128"), "a loopback"},
	{netip.MustParsePrefix("64:ff9b:1::/48"), "a local-use NAT64"}, // the position of the IPv4 address is site-specific
	{netip.MustParsePrefix("2001::/32"), "a Teredo"},
	{netip.MustParsePrefix("2001::/23"), "a protocol assignment"},
	{netip.MustParsePrefix("2001:db8::/32"), "a documentation"},
	{netip.MustParsePrefix("2002::/16"), "a 6to4"},
	{netip.MustParsePrefix("2620:4f:8000::/48"), "an AS112"},
	{netip.MustParsePrefix("3fff::/20"), "a documentation"},
	{netip.MustParsePrefix("fc00::/7"), "a private"},
	{netip.MustParsePrefix("fe80::/10"), "a link-local"},
	{netip.MustParsePrefix("ff00::/8"), "a multicast"},
}

// nat64Prefix is the well-known prefix of RFC 6052. On an IPv6-only network, DNS64 puts every IPv4-only host in it.
var nat64Prefix = netip.MustParsePrefix("64:ff9b::/96")

// unwrapNAT64 returns the IPv4 address to which a NAT64 gateway translates addr, or addr if it is outside nat64Prefix.
func unwrapNAT64(addr netip.Addr) netip.Addr {
	if !nat64Prefix.Contains(addr) {
		return addr
	}
	return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
}

// globalUnicast contains all public IPv6 addresses.
var globalUnicast = netip.MustParsePrefix("2000::/3")

// classifyAddress returns the kind of a blocked address, such as "a loopback", or "" for a public address.
// The address must have no zone and be neither IPv4-mapped nor in nat64Prefix.
func classifyAddress(addr netip.Addr) string {
	for _, special := range specialRanges {
		if special.prefix.Contains(addr) {
			return special.kind
		}
	}
	if !addr.Is4() && !globalUnicast.Contains(addr) {
		return "a reserved"
	}
	return ""
}
