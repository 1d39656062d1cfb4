package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// ioTimeout is short enough that work resumes within five seconds of a failover from a frozen primary.
const ioTimeout = 3 * time.Second

// go-redis logs each failed dial. Conn logs outages itself, at a limited rate.
func init() { logging.Disable() }

// createClient sets the client fields for Config.Mode.
func (c *Conn) createClient() error {
	if mayLeakPassword(c.config.URL) {
		return errInvalidURL
	}
	switch c.config.Mode {
	case "standalone":
		return c.createStandaloneClient()
	case "sentinel":
		return c.createSentinelClient()
	case "cluster":
		return c.createClusterClient()
	}
	return fmt.Errorf("Config.Mode is %q; expected standalone, sentinel or cluster", c.config.Mode)
}

func (c *Conn) createStandaloneClient() error {
	o, err := redis.ParseURL(c.config.URL)
	if err != nil {
		return wrapURLError(c.config.URL, err)
	}
	if err := c.config.TLS.applyTo(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = 2, -1, 1, true, disableNotifications()
	setDefaultTimeouts(&o.DialTimeout, &o.ReadTimeout)
	useOnePool(&o.PipelinePoolSize, &o.PoolSize, &o.ReadBufferSize, &o.WriteBufferSize)
	o.OnConnect = c.inspectSingleConnection
	c.single = redis.NewClient(o)
	c.client = c.single
	return nil
}

func (c *Conn) createSentinelClient() error {
	o, err := redis.ParseFailoverURL(c.config.URL)
	if err != nil {
		return wrapURLError(c.config.URL, err)
	}
	if o.MasterName == "" || o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly {
		return errors.New("under Sentinel, Config.URL must name the primary, as in redis://host:26379?master_name=NAME, and must not route to replicas")
	}
	if err := c.config.TLS.applyTo(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = 2, -1, 1, true
	setDefaultTimeouts(&o.DialTimeout, &o.ReadTimeout)
	useOnePool(&o.PipelinePoolSize, &o.PoolSize, &o.ReadBufferSize, &o.WriteBufferSize)
	o.OnConnect = c.inspectSingleConnection
	c.single, c.sentinels = redis.NewFailoverClient(o), newSentinelGroup(o)
	c.client = c.single
	return nil
}

func (c *Conn) createClusterClient() error {
	o, err := redis.ParseClusterURL(c.config.URL)
	if err != nil {
		return wrapURLError(c.config.URL, err)
	}
	if err := c.config.TLS.applyTo(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol, o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = 2, -1, 1, true, disableNotifications()
	setDefaultTimeouts(&o.DialTimeout, &o.ReadTimeout)
	useOnePool(&o.PipelinePoolSize, &o.PoolSize, &o.ReadBufferSize, &o.WriteBufferSize)
	o.ClusterStateReloadInterval = cmp.Or(o.ClusterStateReloadInterval, discoveryInterval)
	o.NewClient = func(member *redis.Options) *redis.Client {
		member.OnConnect = func(ctx context.Context, connection *redis.Conn) error {
			return c.inspectConnection(ctx, member.Addr, connection)
		}
		return redis.NewClient(member)
	}
	c.cluster = redis.NewClusterClient(o)
	c.cluster.OnNewNode(func(member *redis.Client) { member.AddHook(discoveryTimeoutHook{}) })
	c.client = c.cluster
	return nil
}

func (c *Conn) inspectSingleConnection(ctx context.Context, connection *redis.Conn) error {
	return c.inspectConnection(ctx, singleAddress, connection)
}

// newAuxiliaryOptions returns the options for occasional commands to a sentinel or a replica.
func newAuxiliaryOptions(address, username, password string, tlsConfig *tls.Config) *redis.Options {
	return &redis.Options{
		Addr: address, Username: username, Password: password, TLSConfig: tlsConfig,
		Protocol: 2, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, MaintNotificationsConfig: disableNotifications(),
		DialTimeout: ioTimeout, ReadTimeout: ioTimeout, PipelinePoolSize: -1,
	}
}

func disableNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// setDefaultTimeouts sets the timeouts that the URL does not set.
func setDefaultTimeouts(timeouts ...*time.Duration) {
	for _, timeout := range timeouts {
		*timeout = cmp.Or(*timeout, ioTimeout)
	}
}

// useOnePool disables go-redis' pool for pipelines: after a failure there it tries the main pool, which doubles the
// timeout against a frozen server. The main pool gets the pipeline pool's connections and larger buffers.
func useOnePool(pipelinePoolSize, poolSize, readBuffer, writeBuffer *int) {
	*pipelinePoolSize = -1
	*poolSize = cmp.Or(*poolSize, 10*runtime.GOMAXPROCS(0)+redis.DefaultPipelinePoolSize)
	*readBuffer = cmp.Or(*readBuffer, redis.DefaultPipelineBufferSize)
	*writeBuffer = cmp.Or(*writeBuffer, redis.DefaultPipelineBufferSize)
}

var errInvalidURL = errors.New("Config.URL is not a Redis URL such as redis://user:password@host:6379 " +
	"(percent-encode a password: / is %2F, # is %23, ? is %3F, & is %26 and % is %25)")

// mayLeakPassword reports whether part of a password could be parsed as a host, port, path or option, which errors
// quote. An unescaped /, ? or # ends the host early, so the @ appears after it.
func mayLeakPassword(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return true
	}
	firstOption, _, _ := strings.Cut(u.RawQuery, "=")
	return strings.Contains(firstOption+u.Fragment, "@") || u.Host != "" && strings.Contains(u.Path, "@")
}

// wrapURLError omits go-redis' error if the URL's options, which that error quotes, may contain a password.
func wrapURLError(rawURL string, err error) error {
	if _, options, _ := strings.Cut(rawURL, "?"); strings.Contains(options, "@") || strings.Contains(options, "password") {
		return fmt.Errorf("%w, or one of its options is invalid", errInvalidURL)
	}
	return fmt.Errorf("Config.URL is not a Redis URL such as redis://host:6379: %w", err)
}
