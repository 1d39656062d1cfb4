package store

import (
	"context"
	"slices"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// DiskSpace is the free space on the private Redis' disk, and the free space that publishing requires, in bytes.
type DiskSpace struct{ Free, Required int64 }

// CheckReady returns nil if Redis accepts writes. It ignores a migrating slot, which affects a few tenants on every
// node equally: failing readiness would make a load balancer remove all nodes.
func (s *Store) CheckReady(ctx context.Context) error {
	calls := make([]*call, len(s.partitions))
	for i, p := range s.partitions {
		calls[i] = newCall(p, script.ProbeWrite)
	}
	s.runAll(ctx, calls)
	if problems := s.listProblems(); len(problems) > 0 {
		return problems[0]
	}
	_, err := collectReplies(slices.DeleteFunc(calls, func(c *call) bool { return redisconn.IsSlotMigrating(c.Err) }))
	return err
}

// listProblems returns the errors with which publishes are rejected although Redis responds and has free memory.
func (s *Store) listProblems() (problems []*apperr.Error) {
	if err := s.conn.CheckDurable(); err != nil {
		problems = append(problems, err)
	}
	if s.config.Disk != nil {
		if err := s.config.Disk.CheckWrite(0, true); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// getDiskSpace returns nil for an external Redis.
func (s *Store) getDiskSpace() *DiskSpace {
	if s.config.Disk == nil {
		return nil
	}
	free, required := s.config.Disk.GetFreeBytes()
	return &DiskSpace{Free: free, Required: required}
}
