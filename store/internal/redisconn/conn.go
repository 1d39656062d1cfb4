// Package redisconn runs scripts on a standalone Redis, under Sentinel or on Cluster. It finds the primary for a key,
// retries calls, waits for replicas, and checks that the servers are durable.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
)

// Config selects the Redis and the durability that is required of it.
type Config struct {
	URL  string
	Mode string // "standalone", "sentinel" or "cluster"
	TLS  TLSConfig
	// WaitReplicas is the number of replicas that must acknowledge a write. If it is nil, all that could be promoted must.
	WaitReplicas    *int
	AllowLossy      bool // accept a server that may lose acknowledged writes
	AssumeDurable   bool // accept a server that does not reveal its configuration
	HasMemoryBudget bool // accept a server that does not report maxmemory
	Logger          zerolog.Logger
}

// Conn is a pool of connections to all primaries. It is safe for concurrent use.
//
// Calls use the primary's own client, with go-redis' retries disabled: WAIT must share a connection with the writes
// before it, and only the caller knows whether a call may be repeated.
type Conn struct {
	config    Config
	client    redis.UniversalClient
	cluster   *redis.ClusterClient // nil unless Mode is "cluster"
	single    *redis.Client        // nil if Mode is "cluster"
	sentinels *sentinelGroup       // nil unless Mode is "sentinel"

	servers           serverStates
	serverChangeCount atomic.Int64
	hasSeenAOF        atomic.Bool
	stopMonitor       func()
	disk              Disk // nil unless the server is on this machine

	outageLog zerolog.Logger // sampled, so that an outage logs few lines
}

// Open connects to Redis, and rejects servers that are too old or that may lose writes. Until Close, it repeats that
// check on every new connection and every second.
func Open(ctx context.Context, config Config) (*Conn, error) {
	c := &Conn{
		config: config, servers: serverStates{byAddress: map[string]serverState{}}, stopMonitor: func() {},
		outageLog: config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
	}
	if err := c.createClient(); err != nil {
		return nil, err
	}
	if err := c.validatePrimaries(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	var monitorCtx context.Context
	monitorCtx, c.stopMonitor = context.WithCancel(context.WithoutCancel(ctx))
	go c.monitorPrimaries(monitorCtx)
	return c, nil
}

// Close closes all connections. Calls in progress fail.
func (c *Conn) Close() error {
	c.stopMonitor()
	if c.sentinels != nil {
		c.sentinels.close()
	}
	if err := c.client.Close(); err != nil {
		return fmt.Errorf("close the connections to Redis: %w", err)
	}
	return nil
}

// CountServerChanges returns a number that rises when a primary has restarted or been replaced, before a call can
// return that server's reply.
func (c *Conn) CountServerChanges() int64 { return c.serverChangeCount.Load() }

// IsCluster reports whether Redis runs as a cluster.
func (c *Conn) IsCluster() bool { return c.cluster != nil }

// Publish sends a pub/sub message. It ignores errors, since pub/sub may lose messages anyway.
func (c *Conn) Publish(ctx context.Context, channel string, message []byte) {
	c.client.Publish(ctx, channel, message)
}

// Subscribe calls handle with each message on the channel until ctx is done. It reconnects after an outage.
func (c *Conn) Subscribe(ctx context.Context, channel string, handle func(message string)) {
	subscription := c.client.Subscribe(ctx, channel)
	defer context.AfterFunc(ctx, func() { subscription.Close() })()
	for message := range subscription.Channel() {
		handle(message.Payload)
	}
}
