// Package egress is the HTTP client for all outbound requests. It connects only to addresses that the SSRF guard
// allows, follows no redirects, and bounds sockets and memory regardless of endpoint behaviour.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	// A subscription with custom TLS settings gets a dedicated connection pool.
	maxDedicatedPools = 1024
	// Transports cannot share an idle connection limit, so the idle connections of all dedicated pools are closed after this many dials.
	dedicatedDialsPerSweep = 2048
	maxCachedTokens        = 16384
)

// Config sets which destinations a Client may connect to.
type Config struct {
	// AllowNetworks are exempt from the guard, and may be reached by plain HTTP.
	AllowNetworks []netip.Prefix
	// AllowHTTP permits plain HTTP to public addresses.
	AllowHTTP bool
	// Proxy is an http:// or https:// proxy for all requests. The guard then checks the URL, and the addresses to which
	// its host resolves on this node.
	Proxy *url.URL
	// Resolver overrides the system resolver.
	Resolver *net.Resolver
	// MaxSockets limits the sockets of all requests and idle connections together; 0 means no limit.
	MaxSockets int

	sockets *socketLimiter // set by New
}

// Client sends requests on behalf of subscriptions. It is safe for concurrent use.
type Client struct {
	config                      Config
	sharedPool, sharedHTTP1Pool *pool
	dedicatedDialCount          atomic.Uint64
	proxyProbes                 singleflight.Group

	mu             sync.Mutex
	dedicatedPools *simplelru.LRU[poolKey, *pool]
	tokens         *simplelru.LRU[tokenKey, *tokenSource]
	hostChecks     *simplelru.LRU[string, *hostCheck]
	http1Hosts     *simplelru.LRU[string, time.Time] // host and port, to the end of its fallback
}

// subscriptionKey isolates a subscription's connections and tokens, even from subscriptions with equal settings.
type subscriptionKey struct {
	tenant, id string
	tls        webhook.TLS
}

func newSubscriptionKey(sub *webhook.Subscription) subscriptionKey {
	key := subscriptionKey{tenant: sub.Tenant, id: sub.ID}
	if sub.TLS != nil {
		key.tls = *sub.TLS
	}
	return key
}

type poolKey struct {
	subscriptionKey
	forTokens, http1Only bool
}

func newPoolKey(sub *webhook.Subscription) poolKey {
	return poolKey{subscriptionKey: newSubscriptionKey(sub), http1Only: sub.HTTPVersion == webhook.HTTPVersion11}
}

// New returns a Client. It connects on demand.
func New(config Config) *Client {
	c := &Client{config: config}
	if config.MaxSockets > 0 {
		c.config.sockets = &socketLimiter{limit: int64(config.MaxSockets), closeIdle: c.Close}
	}
	sharedTLS := &tls.Config{MinVersion: tls.VersionTLS12}
	c.sharedPool, c.sharedHTTP1Pool = c.config.newPool(sharedTLS, false, func() {}), c.config.newPool(sharedTLS, true, func() {})
	// NewLRU fails only for a size below 1.
	c.dedicatedPools, _ = simplelru.NewLRU(maxDedicatedPools, func(_ poolKey, evicted *pool) { evicted.closeIdle() })
	c.tokens, _ = simplelru.NewLRU[tokenKey, *tokenSource](maxCachedTokens, nil)
	c.hostChecks, _ = simplelru.NewLRU[string, *hostCheck](maxCachedHostChecks, nil)
	c.http1Hosts, _ = simplelru.NewLRU[string, time.Time](maxHTTP1Hosts, nil)
	return c
}

// Do sends request with the subscription's TLS settings and returns the first response, even a redirect.
// request must have GetBody set, and Do may modify it. Use DescribeError to show the error to users.
func (c *Client) Do(request *http.Request, sub *webhook.Subscription) (*http.Response, error) {
	return c.roundTripWithFallback(request, newPoolKey(sub))
}

func (c *Client) roundTrip(request *http.Request, key poolKey) (*http.Response, error) {
	pool, err := c.getPool(key)
	if err != nil {
		return nil, err
	}
	if c.config.Proxy == nil {
		return pool.roundTrip(request)
	}
	if err := c.config.checkTarget(request.URL); err != nil {
		return nil, err
	}
	if err := c.checkProxiedHost(request.Context(), strings.ToLower(request.URL.Hostname())); err != nil {
		return nil, err
	}
	if request.URL.Scheme == "https" {
		request = request.WithContext(context.WithValue(request.Context(), tunnelKey{}, true))
	}
	response, err := pool.roundTrip(request)
	// For https, a 407 arrives through the tunnel and so comes from the endpoint.
	if err == nil && response.StatusCode == http.StatusProxyAuthRequired && request.URL.Scheme == "http" {
		_ = response.Body.Close()
		return nil, proxyStatusError(response.StatusCode)
	}
	return response, err
}

func (c *Client) getPool(key poolKey) (*pool, error) {
	if key.tls == (webhook.TLS{}) {
		if key.http1Only {
			return c.sharedHTTP1Pool, nil
		}
		return c.sharedPool, nil
	}
	return getOrCreate(&c.mu, c.dedicatedPools, key, func() (*pool, error) {
		roots := x509.NewCertPool()
		if key.forTokens {
			// An endpoint with a private CA often uses a token endpoint with a public certificate.
			if system, err := x509.SystemCertPool(); err == nil {
				roots = system
			}
		}
		config, err := key.tls.Config(roots)
		if err != nil {
			return nil, err
		}
		return c.config.newPool(config, key.http1Only, c.countDedicatedDial), nil
	})
}

// getOrCreate returns the cached value for key. On a miss it calls build without holding mu.
func getOrCreate[K comparable, V any](mu *sync.Mutex, cache *simplelru.LRU[K, V], key K, build func() (V, error)) (V, error) {
	mu.Lock()
	value, found := cache.Get(key)
	mu.Unlock()
	if found {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return value, err
	}
	mu.Lock()
	defer mu.Unlock()
	if existing, found := cache.Get(key); found {
		return existing, nil
	}
	cache.Add(key, value)
	return value, nil
}

func (c *Client) countDedicatedDial() {
	if c.dedicatedDialCount.Add(1)%dedicatedDialsPerSweep == 0 {
		c.closeIdleDedicated()
	}
}

func (c *Client) closeIdleDedicated() {
	c.mu.Lock()
	pools := c.dedicatedPools.Values()
	c.mu.Unlock()
	for _, pool := range pools {
		pool.closeIdle()
	}
}

// Close closes idle connections.
func (c *Client) Close() {
	c.sharedPool.closeIdle()
	c.sharedHTTP1Pool.closeIdle()
	c.closeIdleDedicated()
}
