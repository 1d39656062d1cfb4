package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// A Redis that restarts or fails over may have lost writes that the archive has. It would then reuse sequence numbers,
// and its counters would not match the archive's rows. So after each change of server, a node compares the partition's
// generations before it uses a reply, and rejects all calls while Redis is behind. See also archiver.reconcile.

// guardArchiveTimeout is the longest that a call waits for the archive after a change of server.
const guardArchiveTimeout = time.Second

var errRedisBehind = apperr.New(apperr.Unavailable, redisconn.ErrUnavailable.Code,
	"Redis has lost writes that the archive has; requests are accepted again once the two are reconciled")

// pairingState is what this node knows about a partition and its rows in the archive.
type pairingState struct {
	serverChangeCount atomic.Int64 // Conn.CountServerChanges at the last verification
	knownGeneration   atomic.Int64 // the latest on which both sides agreed
	mismatch          atomic.Pointer[archive.GenerationError]
	verification      singleflight.Group
}

func isRedisBehind(mismatch *archive.GenerationError) bool {
	return mismatch != nil && mismatch.Archive > mismatch.Redis
}

type guardBypassKey struct{}

// bypassGuard returns a context for the calls that verify and reconcile the pair.
func bypassGuard(ctx context.Context) context.Context {
	return context.WithValue(ctx, guardBypassKey{}, true)
}

// runGuarded passes the admitted calls to run. A call that turns out to have reached a Redis that is behind fails too.
func (s *Store) runGuarded(ctx context.Context, calls []*call, run func(context.Context, []*redisconn.Call)) {
	changeCount := s.conn.CountServerChanges()
	rejections, admitted := s.checkPartitions(ctx, calls), make([]*redisconn.Call, 0, len(calls))
	for _, c := range calls {
		if c.Err = rejections[c.partition]; c.Err == nil {
			admitted = append(admitted, &c.Call)
		}
	}
	if run(ctx, admitted); s.conn.CountServerChanges() == changeCount {
		return
	}
	rejections = s.checkPartitions(ctx, calls)
	var reads []*call // the check may have repeated a deletion that they missed
	for _, c := range calls {
		if err := rejections[c.partition]; err != nil {
			c.Reply, c.Err = nil, err
		} else if c.Err == nil && c.Script.IsReadOnly && s.archiveID != "" {
			reads = append(reads, c)
		}
	}
	if len(reads) > 0 {
		s.runGuarded(ctx, reads, run)
	}
}

// checkPartitions returns the error of each partition that must not be used. Normally it makes no call and returns nil.
func (s *Store) checkPartitions(ctx context.Context, calls []*call) map[*partition]error {
	if s.archiveID == "" {
		return nil
	}
	var suspects map[*partition]*error
	for _, c := range calls {
		if state := &c.partition.pairing; state.serverChangeCount.Load() != s.conn.CountServerChanges() || isRedisBehind(state.mismatch.Load()) {
			if suspects == nil {
				suspects = map[*partition]*error{}
			}
			suspects[c.partition] = new(error)
		}
	}
	if suspects == nil || ctx.Value(guardBypassKey{}) != nil {
		return nil
	}
	var checks sync.WaitGroup // in parallel, so that a failed shard delays a call only once
	for p, err := range suspects {
		checks.Go(func() { *err = s.checkPartition(ctx, p) })
	}
	checks.Wait()
	rejections := map[*partition]error{}
	for p, err := range suspects {
		rejections[p] = *err
	}
	return rejections
}

func (s *Store) checkPartition(ctx context.Context, p *partition) error {
	for p.pairing.serverChangeCount.Load() != s.conn.CountServerChanges() {
		results := p.pairing.verification.DoChan("", func() (any, error) {
			return nil, s.verifyPairing(context.WithoutCancel(ctx), p, guardArchiveTimeout)
		})
		select {
		case <-ctx.Done():
			return redisconn.UnavailableError{Cause: ctx.Err()}
		case result := <-results:
			if result.Err != nil && !errors.Is(result.Err, errArchiveUnavailable) {
				return result.Err
			}
		}
	}
	return p.pairing.checkRedis()
}

func (state *pairingState) checkRedis() error {
	if mismatch := state.mismatch.Load(); isRedisBehind(mismatch) {
		return redisconn.UnavailableError{Cause: mismatch, Reason: errRedisBehind}
	}
	return nil
}

// checkArchiveIsCurrent fails if the archive lacks batches that Redis has evicted.
func (s *Store) checkArchiveIsCurrent() error {
	for _, p := range s.partitions {
		if mismatch := p.pairing.mismatch.Load(); mismatch != nil && !isRedisBehind(mismatch) {
			return mismatch
		}
	}
	return nil
}

// verifyPairing updates p.pairing, and after a change of server repeats the deletions that Redis has lost. If the
// archive does not respond, it compares Redis with the known generation, and returns an archiveError.
func (s *Store) verifyPairing(ctx context.Context, p *partition, archiveTimeout time.Duration) (err error) {
	ctx, changeCount := bypassGuard(ctx), s.conn.CountServerChanges()
	if p != s.registry {
		err = s.updateMismatch(ctx, p, archiveTimeout)
	}
	if err == nil && p.pairing.serverChangeCount.Load() != changeCount && p.pairing.mismatch.Load() == nil {
		_, _, err = s.applyDeletions(ctx, p, archiveTimeout)
	}
	if err == nil || errors.Is(err, errArchiveUnavailable) {
		p.pairing.serverChangeCount.Store(changeCount)
	}
	return err
}

func (s *Store) updateMismatch(ctx context.Context, p *partition, archiveTimeout time.Duration) error {
	state := &p.pairing
	known, changeCount := state.knownGeneration.Load(), s.conn.CountServerChanges()
	inRedis, mismatch, err := s.compareGenerations(ctx, p, archiveTimeout)
	switch {
	case err != nil && !errors.Is(err, errArchiveUnavailable), changeCount != s.conn.CountServerChanges():
		return err
	case mismatch != nil:
		state.mismatch.Store(mismatch)
	case inRedis < known:
		state.mismatch.Store(&archive.GenerationError{Partition: p.index, Archive: known, Redis: inRedis})
	case err == nil:
		state.mismatch.Store(nil)
		state.knownGeneration.Store(inRedis)
	}
	return err
}

// compareGenerations returns the partition's generation in Redis, and a mismatch if the archive's disagrees with it.
func (s *Store) compareGenerations(ctx context.Context, p *partition, archiveTimeout time.Duration) (inRedis int64, _ *archive.GenerationError, _ error) {
	var unconfirmedCount int64
	readRedis := func() error {
		reply, err := s.run(ctx, p, script.ReadArchiveGeneration)
		if err == nil {
			inRedis, unconfirmedCount = int64(reply.Int(0)), int64(reply.Int(1))
		}
		return err
	}
	if err := readRedis(); err != nil {
		return 0, nil, err
	}
	archiveCtx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	inArchive, err := s.config.Archive.GetGeneration(archiveCtx, p.index)
	if err != nil {
		return inRedis, nil, archiveError{cause: fmt.Errorf("read the generation: %w", err)}
	}
	if inArchive >= inRedis {
		if inArchive > inRedis+unconfirmedCount { // another node may have archived a batch in between
			err = readRedis()
		}
		if err != nil || inArchive <= inRedis+unconfirmedCount {
			return inRedis, nil, err
		}
	}
	return inRedis, &archive.GenerationError{Partition: p.index, Archive: inArchive, Redis: inRedis}, nil
}
