// Package client calls Recapito's HTTP API.
//
//	recapito, err := client.New(client.Config{URL: "https://recapito.example.com", APIKey: key})
//	…
//	receipt, err := recapito.Tenant("acme").Publish(ctx, client.NewEvent{Type: "order.paid", Data: data})
//
// Reads and publishes are retried; a retried publish never creates a duplicate event. Lists are iterators that fetch
// pages lazily. An error response is an [*Error]. Event data is preserved byte for byte in both directions.
package client

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// DefaultRetries is the default of [Config.Retries].
const DefaultRetries = 6

// requestTimeout exceeds the server's longest long poll, which is one minute.
const requestTimeout = 90 * time.Second

// Config configures a [Client].
type Config struct {
	URL    string // such as https://recapito.example.com
	APIKey string

	// HTTPClient sends the requests; redirects are never followed. The default has a timeout of 90 seconds.
	HTTPClient *http.Client
	// Retries is the maximum number of retries of a read or a publish after a connection error, 429, 502, 503 or 504.
	// Zero means DefaultRetries, and a negative number disables retries.
	Retries int
	// OnRetry, if set, is called before each backoff delay.
	OnRetry func(err error, wait time.Duration)
}

// Client calls one server with one key. It is safe for concurrent use.
type Client struct {
	config Config
	http   http.Client
}

// New validates config and returns a client. It sends no request.
func New(config Config) (*Client, error) {
	base, err := url.Parse(config.URL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || strings.ContainsAny(config.URL, "@?#") {
		return nil, errors.New("the server's URL must have the form https://recapito.example.com, with no credentials or query")
	}
	config.URL = strings.TrimRight(config.URL, "/")
	config.APIKey = strings.TrimSpace(config.APIKey)
	if strings.ContainsFunc(config.APIKey, unicode.IsControl) {
		return nil, errors.New("the API key contains a newline or another control character")
	}
	config.Retries = cmp.Or(config.Retries, DefaultRetries)

	c := &Client{config: config, http: http.Client{Transport: newTransport(), Timeout: requestTimeout}}
	if config.HTTPClient != nil {
		c.http = *config.HTTPClient
	}
	// Following a 301 would turn a publish into a GET, whose 200 would be mistaken for success.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// newTransport raises the idle connections per host for concurrent publishers; net/http's default is 2.
func newTransport() http.RoundTripper {
	transport, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	transport = transport.Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return transport
}

// Tenant is the API scoped to one tenant, that is, one of the publisher's customers.
type Tenant struct {
	client *Client
	name   string
}

// Tenant returns the API of one tenant. A tenant is created implicitly on first use.
func (c *Client) Tenant(name string) Tenant { return Tenant{c, name} }

func (t Tenant) buildPath(segments ...string) path {
	return append(path{"v1", "tenants", t.name}, segments...)
}

// Duration is a [time.Duration] that is encoded in JSON as a string, such as "5s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
