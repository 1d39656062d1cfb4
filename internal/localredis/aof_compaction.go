package localredis

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/tick"
)

const (
	// Redis replays about 200 MB of commands a second, so less than this delays a start by no more than a rewrite delays a stop.
	minCompactedBytes = 32 << 20

	// The server's shutdown abandons a rewrite that takes longer, and keeps the old files.
	compactionTimeout, compactionPollInterval = 3 * time.Second, 10 * time.Millisecond
)

// compactAOF replaces a long log of commands with a snapshot, which the next start loads several times as fast.
func (s *Server) compactAOF(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), compactionTimeout)
	defer cancel()
	if sumFileSizes(s.getAOFPath(""), "") < minCompactedBytes {
		return
	}
	client, monitor := s.newClient(), s.newDiskMonitor(s.logger)
	defer client.Close()
	for sample := monitor.updateSample(ctx, client); sample.appendedSize >= minCompactedBytes; sample = monitor.updateSample(ctx, client) {
		if sample.canStartRewrite && (!sample.fitsRewrite() || client.BgRewriteAOF(ctx).Err() != nil) {
			return
		}
		if !tick.Sleep(ctx, compactionPollInterval) {
			return
		}
	}
}
