package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// RewriteAOFAfterErasure rewrites the append-only files of each shard where events or tenants were erased since the
// last rewrite. The erasure counters are cleared last, so a crash only causes another rewrite.
func (s *Store) RewriteAOFAfterErasure(ctx context.Context) error {
	shards, err := s.ListShards(ctx)
	errs := make([]error, len(shards))
	var group sync.WaitGroup
	for i, shard := range shards {
		group.Go(func() { errs[i] = shard.rewriteAOFAfterErasure(ctx) })
	}
	group.Wait()
	return errors.Join(errors.Join(errs...), err)
}

func (sh *Shard) rewriteAOFAfterErasure(ctx context.Context) error {
	s := sh.store
	counts, err := s.runOnEach(ctx, sh.partitions, script.ClearErasures, "")
	if err != nil || !slices.ContainsFunc(counts, func(count redisconn.Reply) bool { return count.Text(0) != "" }) {
		return err
	}
	switch err := sh.primary.RewriteAOF(ctx); {
	case errors.Is(err, redisconn.ErrRewriteInProgress): // if another node started it, that node clears the counters
		return nil
	case errors.Is(err, redisconn.ErrRewriteDenied):
		s.rewriteDeniedWarning.Do(func() {
			s.config.Logger.Warn().Err(err).
				Msg("erased data remains in Redis' append-only file until Redis rewrites it; allow the Redis user +bgrewriteaof")
		})
		return nil
	case err != nil:
		return err
	}
	for i, p := range sh.partitions {
		if _, err := s.run(ctx, p, script.ClearErasures, counts[i].Text(0)); err != nil {
			return err
		}
	}
	return nil
}
