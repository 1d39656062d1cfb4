package redisconn

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// A call to an unresponsive primary fails after ioTimeout (3 s). For work to resume within 5 s of a failover,
// a node must stop calling the old primary within 2 s, so it reloads the slot map often.
const (
	discoveryInterval = 500 * time.Millisecond
	discoveryTimeout  = time.Second
)

// discoveryTimeoutHook limits go-redis' background CLUSTER commands to discoveryTimeout. go-redis asks one member at
// a time for the slot map, and would otherwise wait ioTimeout for an unresponsive one.
type discoveryTimeoutHook struct{}

func (discoveryTimeoutHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if background := ctx.Done() == nil; background && cmd.Name() == "cluster" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, discoveryTimeout)
			defer cancel()
		}
		return next(ctx, cmd)
	}
}

func (discoveryTimeoutHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (discoveryTimeoutHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
