package store

import (
	"context"
	"crypto/rand"

	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// call is one run of a script on a partition.
type call struct {
	redisconn.Call
	partition *partition
}

func newCall(p *partition, sc *script.Script, args ...any) *call {
	return &call{Call: redisconn.Call{Key: p.prefix, Script: sc, Args: args}, partition: p}
}

// newToken returns 8 random characters that identify a call, a claim or a version.
func newToken() string { return rand.Text()[:record.TokenSize] }

func (s *Store) run(ctx context.Context, p *partition, sc *script.Script, args ...any) (redisconn.Reply, error) {
	c := newCall(p, sc, args...)
	s.runAll(ctx, []*call{c})
	return c.Reply, c.Err
}

// runOnEach returns the replies in the order of partitions.
func (s *Store) runOnEach(ctx context.Context, partitions []*partition, sc *script.Script, args ...any) ([]redisconn.Reply, error) {
	calls := make([]*call, len(partitions))
	for i, p := range partitions {
		calls[i] = newCall(p, sc, args...)
	}
	s.runAll(ctx, calls)
	return collectReplies(calls)
}

// runAll runs the calls with retries, and translates their errors.
func (s *Store) runAll(ctx context.Context, calls []*call) {
	s.runGuarded(ctx, calls, s.conn.Run)
	for _, c := range calls {
		c.Err = s.translateSettingNamesInError(translateError(c.Err, c.partition))
	}
}

// runOnce runs the call without retries.
func (s *Store) runOnce(ctx context.Context, c *call) error {
	s.runGuarded(ctx, []*call{c}, s.conn.RunOnce)
	return translateError(c.Err, c.partition)
}

func collectReplies(calls []*call) ([]redisconn.Reply, error) {
	replies := make([]redisconn.Reply, len(calls))
	for i, c := range calls {
		if c.Err != nil {
			return nil, c.Err
		}
		replies[i] = c.Reply
	}
	return replies, nil
}
