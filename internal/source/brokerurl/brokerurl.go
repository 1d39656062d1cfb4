// Package brokerurl parses the --source URLs of message brokers. No error contains a URL's credentials.
package brokerurl

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/strictjson"
)

// URL is scheme://[user[:password]@]host[:port][,host[:port]...][/path][?options]. Unlike net/url, it has several hosts.
type URL struct {
	Scheme         string
	User, Password string
	Hosts          []string
	Path           string // without the leading slash, and unescaped
	Options        url.Values

	// Name is the URL without its credentials and options.
	Name string
}

var errEscaping = errors.New("the URL is malformed; percent-encode each of @ / ? # % in its user name, password and options, such as %40 for @")

// Parse rejects any option other than optionNames and the TLS options.
func Parse(rawURL string, optionNames ...string) (*URL, error) {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	// After an unescaped / or ? in a password, its parts would be reported as the host or the path.
	if strings.Contains(path+query, "@") || strings.Contains(rawURL, "#") {
		return nil, errEscaping
	}
	hostsIndex := strings.LastIndexByte(authority, '@') + 1
	user, password, _ := strings.Cut(authority[:max(hostsIndex-1, 0)], ":")
	hosts := authority[hostsIndex:]

	u := &URL{Scheme: scheme, Hosts: strings.Split(hosts, ","), Name: scheme + "://" + hosts + "/" + path}
	var errs [4]error
	u.User, errs[0] = url.PathUnescape(user)
	u.Password, errs[1] = url.PathUnescape(password)
	u.Path, errs[2] = url.PathUnescape(path)
	u.Options, errs[3] = url.ParseQuery(query)
	if errors.Join(errs[:]...) != nil {
		return nil, errEscaping
	}
	if index := slices.IndexFunc(u.Hosts, func(host string) bool { return !isValidHost(host) }); index >= 0 {
		return nil, fmt.Errorf("host %d of the URL is invalid; expected HOST or HOST:PORT, with a port from 1 to 65535", index+1)
	}
	if err := checkOptions(u.Options, slices.Concat(optionNames, tlsOptionNames)); err != nil {
		return nil, err
	}
	return u, nil
}

func isValidHost(host string) bool {
	parsed, err := url.Parse("//" + host)
	if err != nil || parsed.Hostname() == "" || strings.HasSuffix(host, ":") {
		return false
	}
	// net/url accepts a stray bracket, and an IPv6 address without brackets, which net.Dial rejects.
	if _, _, err := net.SplitHostPort(strings.TrimSuffix(host, ":"+parsed.Port()) + ":1"); err != nil {
		return false
	}
	port, err := strconv.ParseUint(parsed.Port(), 10, 16)
	return parsed.Port() == "" || err == nil && port > 0
}

func checkOptions(options url.Values, knownNames []string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch values := options[name]; {
		case !slices.Contains(knownNames, name):
			return fmt.Errorf("%.40q is not a known option; %s", name, strictjson.SuggestName(name, knownNames))
		case len(values) > 1:
			return fmt.Errorf("the option %s is given %d times; expected one value", name, len(values))
		case values[0] == "":
			return fmt.Errorf("the option %s is empty; set a value or omit it", name)
		}
	}
	return nil
}

// ListAddresses returns the hosts as HOST:PORT.
func (u *URL) ListAddresses(defaultPort string) []string {
	addresses := slices.Clone(u.Hosts)
	for i, host := range addresses {
		if parsed := (url.URL{Host: host}); parsed.Port() == "" {
			addresses[i] = net.JoinHostPort(parsed.Hostname(), defaultPort)
		}
	}
	return addresses
}
