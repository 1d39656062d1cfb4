package server

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/apperr"
)

// probeWindow exceeds the health check intervals of common load balancers, which default to 30 s or less.
const probeWindow = time.Minute

func (n *node) checkReady(ctx context.Context) error {
	n.lastProbeAt.Store(new(time.Now()))
	if n.draining.Err() != nil {
		return apperr.New(apperr.Unavailable, "draining", "this node is shutting down; use another node")
	}
	return n.store.CheckReady(ctx)
}

// getShutdownDelay returns how long the listener stays open after /readyz starts to fail: 0 if nothing probes it.
func (n *node) getShutdownDelay() time.Duration {
	if probedAt := n.lastProbeAt.Load(); probedAt == nil || time.Since(*probedAt) > probeWindow {
		return 0
	}
	return n.ShutdownDelay
}
