package redisconn

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	replicaTimeout = 2 * time.Second // less than ioTimeout, which covers the whole pipeline
	retryTimeout   = ioTimeout + time.Second
)

var retryDelays = [...]time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond}

// Call is one run of a script. Running it sets Reply or Err.
type Call struct {
	Key    string // KEYS[1], which selects the hash slot
	Script *script.Script
	Args   []any
	Reads  []*HashRead

	Reply Reply
	Err   error
}

// Run runs the calls, and retries those that fail with an UnavailableError for up to retryTimeout.
// Every script must therefore be safe to run twice.
func (c *Conn) Run(ctx context.Context, calls []*Call) {
	started := time.Now()
	c.RunOnce(ctx, calls)
	for _, delay := range retryDelays {
		var failed []*Call
		for _, call := range calls {
			if isTransient(call.Err) {
				failed = append(failed, call)
			}
		}
		if len(failed) == 0 || time.Since(started) > retryTimeout || !tick.Sleep(ctx, delay) {
			return
		}
		c.RunOnce(ctx, failed)
	}
}

// RunOnce runs the calls without retries, in one pipeline for each primary. A pipeline's writes share an fsync.
func (c *Conn) RunOnce(ctx context.Context, calls []*Call) {
	if c.single != nil {
		c.runPipeline(ctx, c.single, calls, false)
	} else {
		c.runOnCluster(ctx, calls)
	}
	for _, call := range calls {
		if call.Err != nil {
			call.Err = c.classifyError(ctx, call)
		}
	}
}

func (c *Conn) runOnCluster(ctx context.Context, calls []*Call) {
	byServer := map[*redis.Client][]*Call{}
	for _, call := range calls {
		var client *redis.Client
		if client, call.Err = c.cluster.MasterForKey(ctx, call.Key); call.Err == nil {
			byServer[client] = append(byServer[client], call)
		}
	}
	var group sync.WaitGroup
	for client, calls := range byServer {
		group.Go(func() {
			// go-redis applies a separate timeout to each step: the wait for a free connection, the dial, the handshake and the reply.
			// An unresponsive primary would block the call for several timeouts, long after the failover.
			ctx, cancel := context.WithTimeout(ctx, max(client.Options().ReadTimeout, ioTimeout))
			defer cancel()
			c.runPipeline(ctx, client, calls, false)
		})
	}
	group.Wait()
}

func (c *Conn) runPipeline(ctx context.Context, client *redis.Client, calls []*Call, withSource bool) {
	calls, replicas := c.admitCalls(ctx, client, calls)
	if len(calls) == 0 {
		return
	}
	pipe := client.Pipeline()
	commands := make([]*redis.Cmd, len(calls))
	for i, call := range calls {
		appendReads(ctx, pipe, call.Reads)
		source, sha := call.Script.Source()
		args := append(make([]any, 0, 4+len(call.Args)), "evalsha", sha, 1, call.Key)
		if withSource {
			args[0], args[1] = "eval", source
		}
		commands[i] = pipe.Do(ctx, append(args, call.Args...)...)
	}
	wait, deadline := appendReplicaWait(ctx, pipe, replicas), time.Now().Add(replicaTimeout)
	_, _ = pipe.Exec(ctx) // each command holds its own error

	var (
		uncached   []*Call
		replicaErr error
	)
	if wait != nil {
		replicaErr = wait.checkAcknowledged(ctx, client, deadline)
	}
	rejection := c.servers.get(c.getStateKey(client)).rejection // the pipeline may have connected to another server
	for i, call := range calls {
		switch call.Reply, call.Err = commands[i].Slice(); {
		case call.Err == nil && rejection != nil && requiresDurability(call.Script):
			call.Err = newWriteRejection(rejection)
		case call.Err == nil:
			call.Err = cmp.Or(replicaErr, collectReads(call.Reads))
		case redis.HasErrorPrefix(call.Err, "NOSCRIPT"):
			uncached = append(uncached, call)
		}
	}
	if len(uncached) > 0 {
		c.runPipeline(ctx, client, uncached, true)
	}
}
