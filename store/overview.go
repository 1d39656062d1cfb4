package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const maxUnhealthyListed = 50

// Overview is the state of the whole installation.
type Overview struct {
	Tenants, Pending, InFlight, Dead, SubscriptionsDown int

	// OldestDueAge is how long a due delivery has waited, among the subscriptions that are next to be claimed.
	OldestDueAge time.Duration
	// HistorySince is the time after which no event has been trimmed; zero if none ever was.
	HistorySince time.Time
	// EarlyTrim is zero unless history is shorter than its retention because of a budget.
	EarlyTrim EarlyTrim

	Memory        []Memory // of each primary
	Pressure      Pressure
	Durability    Durability
	Disk          *DiskSpace              // nil for an external Redis
	Archive       *ArchiveStatus          // nil without an archive
	Problems      []*apperr.Error         // why publishes are rejected, other than Pressure
	Troubled      []SubscriptionWithState // the first of ListUnhealthySubscriptions
	TroubledCount int

	Missing []MissingShard // shards that the other fields do not include
}

// GetOverview aggregates all partitions.
func (s *Store) GetOverview(ctx context.Context) (Overview, error) {
	o, err := s.GetPartialOverview(ctx)
	if err == nil && len(o.Missing) > 0 {
		return Overview{}, newMissingShardsError(o.Missing)
	}
	return o, err
}

// GetPartialOverview aggregates the shards that can be read, and lists the others. It fails if none can be read.
func (s *Store) GetPartialOverview(ctx context.Context) (Overview, error) {
	shards, missing := s.findShards(ctx)
	reports, errs := make([]shardReport, len(shards)), make([]error, len(shards))
	var group sync.WaitGroup
	for i, shard := range shards {
		group.Go(func() { reports[i], errs[i] = shard.readReport(ctx) })
	}
	group.Wait()

	o := Overview{Durability: s.Durability(), Disk: s.getDiskSpace(), Archive: s.getArchiveStatus(ctx),
		Problems: s.listProblems(), Pressure: s.Pressure(), Missing: missing}
	for i, shard := range shards {
		if unavailable, ok := errors.AsType[redisconn.UnavailableError](errs[i]); ok && s.conn.IsCluster() {
			o.Missing = append(o.Missing, MissingShard{shard.primary.Address(), unavailable.Cause.Error()})
		} else if errs[i] != nil {
			return Overview{}, errs[i]
		} else if err := s.addReport(&o, reports[i]); err != nil {
			return Overview{}, err
		}
	}
	if len(o.Memory) == 0 { // no shard reported
		return Overview{}, newMissingShardsError(o.Missing)
	}
	slices.SortStableFunc(o.Troubled, func(a, b SubscriptionWithState) int {
		return cmp.Or(rankSeverity(b)-rankSeverity(a), b.Health.Pending+b.Health.Dead-a.Health.Pending-a.Health.Dead)
	})
	o.Troubled = o.Troubled[:min(len(o.Troubled), maxUnhealthyListed)]
	return o, nil
}

type shardReport struct {
	partitions []redisconn.Reply
	memory     Memory
}

func (sh *Shard) readReport(ctx context.Context) (report shardReport, err error) {
	if report.partitions, err = sh.store.runOnEach(ctx, sh.partitions, script.ReadOverview, maxUnhealthyListed, webhook.SystemTenant); err != nil {
		return report, err
	}
	report.memory, err = sh.GetMemory(ctx)
	return report, err
}

func (s *Store) addReport(o *Overview, report shardReport) error {
	o.Memory = append(o.Memory, report.memory)
	for _, r := range report.partitions {
		o.Tenants += r.Int(0)
		o.Pending += r.Int(1)
		o.InFlight += r.Int(2)
		o.Dead += r.Int(3)
		o.SubscriptionsDown += r.Int(4)
		o.TroubledCount += r.Int(9)
		o.OldestDueAge = max(o.OldestDueAge, time.Duration(r.Int(5))*time.Millisecond)
		if trimmed := r.Time(6); trimmed.After(o.HistorySince) {
			o.HistorySince = trimmed
		}
		if earlyTrim := decodeEarlyTrim(r.List(8).Map()); earlyTrim.At.After(o.EarlyTrim.At) {
			o.EarlyTrim = earlyTrim
		}
		for i := range r.List(7) {
			sub, err := s.decodeUnhealthySubscription(r.List(7).List(i))
			if err != nil {
				return err
			}
			o.Troubled = append(o.Troubled, sub)
		}
	}
	return nil
}

// decodeUnhealthySubscription returns a subscription that this node cannot decrypt without its settings, so that the
// status and the metrics remain available while the operator looks for the cause.
func (s *Store) decodeUnhealthySubscription(row redisconn.Reply) (SubscriptionWithState, error) {
	sub, err := s.decodeSubscription(row.List(0), nil)
	if err == nil || sub.uid == "" { // the uid is set once the state is decoded
		return sub.SubscriptionWithState, err
	}
	sub.Subscription = &webhook.Subscription{Tenant: row.Text(1), ID: row.Text(2), Settings: webhook.DefaultSettings()}
	sub.Description = sub.ID + " (cannot be decrypted)"
	sub.Health.LastError = s.translateSettingNames("this node cannot decrypt the subscription's settings; check that its Config.Keyring has every key in use")
	return sub.SubscriptionWithState, nil
}

func rankSeverity(sub SubscriptionWithState) int {
	switch {
	case sub.Health.State == webhook.Down:
		return 3
	case sub.Status == webhook.Disabled:
		return 2
	case sub.Health.State == webhook.Failing:
		return 1
	}
	return 0
}
