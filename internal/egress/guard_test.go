package egress

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
)

// Nothing in this file opens a socket.

func TestClassifier(t *testing.T) {
	t.Parallel()
	var defaultConfig Config
	for kind, addresses := range map[string]string{
		"": `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.17.255.255 198.20.0.0
			223.255.255.255 2606:4700::1 2001:200::1 2a00::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1`,
		"unspecified":         `0.0.0.0 0.1.2.3 ::`,
		"loopback":            `127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1 ::1%lo 64:ff9b::7f00:1`,
		"private":             `10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 fd00:ec2::254 ::ffff:10.0.0.1 64:ff9b::10.0.0.1`,
		"link-local":          `169.254.169.254 fe80::1 fe80::1%eth0 ::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe%eth0`,
		"carrier-grade NAT":   `100.64.0.0 100.100.100.200 100.127.255.255`,
		"cloud platform":      `168.63.129.16`,
		"protocol assignment": `192.0.0.192 2001:2::1 2001:10::1`,
		"documentation":       `192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1`,
		"benchmarking":        `198.18.0.0 198.19.255.255`,
		"multicast":           `224.0.0.1 239.255.255.255 ff02::1`,
		"NAT64":               `64:ff9b:1::1 64:ff9b:1::1.1.1.1`,
		"6to4":                `2002:7f00:1:: 192.88.99.1`,
		"Teredo":              `2001::1`,
		"reserved":            `240.0.0.1 255.255.255.255 ::127.0.0.1 ::ffff:0:7f00:1 100::1 5f00::1 fec0::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			err := defaultConfig.checkAddress(netip.MustParseAddr(address), false)
			if (err == nil) != (kind == "") || err != nil && !strings.Contains(err.Error(), kind) {
				t.Errorf("%s: got %v, expected %q", address, err, kind)
			}
		}
	}
}

func TestCheckURL(t *testing.T) {
	t.Parallel()
	networks := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("10.1.0.0/16")}
	defaultConfig, plainHTTP, withNetworks := Config{}, Config{AllowHTTP: true}, Config{AllowNetworks: networks}
	proxied := Config{AllowNetworks: networks, Proxy: &url.URL{Scheme: "http", Host: "proxy.example"}}
	for _, test := range []struct {
		config         Config
		urls, expected string
	}{
		{defaultConfig, `https://example.com https://1.1.1.1 https://[2606:4700::1] https://1.example https://my_host`, ""},
		{defaultConfig, `https://localhost https://LOCALHOST. https://a.localhost https://[::1] https://[::ffff:7f00:1] https://127.0.0.1.
			https://１２７.０.０.１ https://[fe80::1%25eth0] https://example.com@10.0.0.1`, "--allow-networks"},
		{defaultConfig, `https://2130706433 https://127.1 https://0x7F000001 https://0177.0.0.1`, "standard notation"},
		{defaultConfig, `http://example.com http://1.1.1.1`, "--allow-http"},
		{plainHTTP, `http://example.com http://1.1.1.1`, ""},
		{plainHTTP, `http://10.1.0.1 http://localhost`, "--allow-networks"},
		{withNetworks, `http://localhost:1 http://10.1.2.3 http://[::ffff:10.1.2.3] http://[64:ff9b::10.1.2.3] http://billing.internal`, ""},
		{withNetworks, `https://10.2.0.1 https://[::1]`, "--allow-networks"},
		{withNetworks, `http://1.1.1.1`, "--allow-http"},
		{proxied, `http://billing.internal`, "--allow-http"},
		{proxied, `https://billing.internal http://10.1.2.3`, ""},
	} {
		for rawURL := range strings.FieldsSeq(test.urls) {
			err := New(test.config).CheckURL("url", rawURL)
			appErr, isAppErr := errors.AsType[*apperr.Error](err)
			if (err == nil) != (test.expected == "") || err != nil && (!isAppErr || appErr.Field != "url" || !strings.Contains(appErr.Detail, test.expected)) {
				t.Errorf("%s under %+v: got %v, expected %q", rawURL, test.config, err, test.expected)
			}
		}
	}
}

func TestDialControlAppliesPlainHTTPRule(t *testing.T) {
	t.Parallel()
	config := Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}
	if err := config.newDialControl(true)("tcp4", "1.1.1.1:80", nil); !errors.Is(err, errPlainHTTP) {
		t.Errorf("plain, to a public address: %v", err)
	}
	if err := errors.Join(config.newDialControl(false)("tcp4", "1.1.1.1:443", nil), config.newDialControl(true)("tcp4", "10.1.0.1:80", nil)); err != nil {
		t.Error(err)
	}
}
