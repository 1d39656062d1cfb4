package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	// defaultIdleWait is longer than two intervals of a node's sweep, which deletes the repair lock.
	defaultIdleWait = 2500 * time.Millisecond
	// maxRepairRounds bounds the rounds of a repair. Correcting one fault can reveal another, as when removing
	// the head of an ordering queue leaves its successor unqueued.
	maxRepairRounds      = 6
	subscriptionsPerStep = 100
)

// ErrServiceRunning is returned by a repair that finds the store in use.
var ErrServiceRunning = errors.New("a node or another repair is using this store; stop every node, and run the repair again")

// CheckOptions holds the settings of Check.
type CheckOptions struct {
	Repair bool
	// Lost is "archive" or "redis" if a repair should accept a new one in place of that half of the pair.
	Lost string
	// IdempotencyWindow is the age up to which a repair rebuilds idempotency records from the archive.
	IdempotencyWindow time.Duration
	Progress          func(tenantCount, eventCount int) // may be nil

	idleWait time.Duration // 0 means defaultIdleWait
	// isAutomatic is set for a repair by a running node, which yields to another repair and deletes no corrupt block.
	isAutomatic bool
}

// Fault stands for all faults of one kind in one tenant.
type Fault struct {
	Kind   string
	Tenant string // empty for a fault of a partition
	Detail string // of the first
	Count  int
}

// CheckReport is the result of Check.
type CheckReport struct {
	TenantCount, EventCount int // the audit log is checked too, but not counted
	// Faults have been corrected if the check was a repair and returned no error.
	Faults []Fault
	// Notes tell what is gone for good, and what the operator must do after a repair.
	Notes []string
	// BusyCount is the number of tenants and partitions that changed while they were recounted, so that their counters
	// and their archived events are not verified.
	BusyCount int
}

// faultSet merges faults by kind and tenant, which bounds its size.
type faultSet map[[2]string]Fault

func (s faultSet) add(fault Fault) {
	key := [2]string{fault.Tenant, fault.Kind}
	if first, exists := s[key]; exists {
		fault.Detail, fault.Count = first.Detail, first.Count+fault.Count
	}
	s[key] = fault
}

func (s faultSet) addf(kind, tenant, format string, args ...any) {
	s.add(Fault{Kind: kind, Tenant: tenant, Detail: fmt.Sprintf(format, args...), Count: 1})
}

func (s faultSet) addAll(other faultSet) {
	for _, fault := range other {
		s.add(fault)
	}
}

func (s faultSet) listSorted() []Fault {
	return slices.SortedFunc(maps.Values(s), func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Kind, b.Kind))
	})
}

// checker checks one partition.
type checker struct {
	store     *Store
	partition *partition
	options   CheckOptions
	report    *CheckReport
	lockToken string          // empty unless it repairs
	writer    *archive.Writer // nil unless it repairs an archive

	faults        faultSet
	isRedisBehind bool // the archive has batches that Redis does not know of
}

// Check verifies the counters, queues, leases, indexes and the archive against each other, in bounded steps. Without
// options.Repair it writes nothing, and is safe while the service runs. A repair can be interrupted and repeated.
func (s *Store) Check(ctx context.Context, options CheckOptions) (report CheckReport, err error) {
	var checkers []*checker
	for _, p := range s.partitions {
		checkers = append(checkers, &checker{store: s, partition: p, options: options, report: &report})
	}
	if options.Repair {
		defer unlockPartitions(ctx, checkers)
		err = lockPartitions(ctx, checkers, cmp.Or(options.idleWait, defaultIdleWait))
	}
	var mismatches map[int]*archive.GenerationError
	if err == nil {
		mismatches, err = s.checkPairing(ctx, options)
	}
	faults := faultSet{}
	if err == nil && options.Repair && s.config.Archive != nil {
		err = s.repairDeletions(ctx, s.registry, faults)
	}
	for i := 0; i < len(checkers) && err == nil; i++ {
		err = checkers[i].run(ctx, mismatches[i], faults)
	}
	if report.Faults = faults.listSorted(); errors.Is(err, errLeaseLost) || errors.Is(err, archive.ErrLeaseLost) {
		err = ErrServiceRunning
	}
	return report, err
}

// lockPartitions fails with errLeaseLost if a node is running. So does any later step of the repair if one starts.
func lockPartitions(ctx context.Context, checkers []*checker, idleWait time.Duration) error {
	for _, c := range checkers {
		c.lockToken = newToken()
		if _, err := c.runStep(ctx, nil, "lock", stepArgs{"yields": c.options.isAutomatic}); err != nil {
			return err
		}
	}
	tick.Sleep(ctx, idleWait)
	for _, c := range checkers {
		if _, err := c.runStep(ctx, nil, "readPartition", nil); err != nil {
			return err
		}
	}
	return nil
}

func unlockPartitions(ctx context.Context, checkers []*checker) {
	for _, c := range checkers {
		if c.lockToken != "" {
			_, _ = c.runStep(ctx, nil, "unlock", nil) // a lock that remains blocks nothing, and expires
		}
	}
}

// stepArgs are the arguments of a step of script.CheckStore.
type stepArgs map[string]any

// runStep runs a step of script.CheckStore, adds what it finds to faults, and returns its result.
func (c *checker) runStep(ctx context.Context, faults faultSet, name string, args stepArgs, binaryArgs ...any) (redisconn.Reply, error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	sc := script.CheckStore
	if c.options.Repair {
		sc = script.RepairStore
	}
	reply, err := c.store.run(ctx, c.partition, sc, append([]any{c.lockToken, name, encoded}, binaryArgs...)...)
	if err != nil {
		return nil, fmt.Errorf("step %s on partition %d: %w", name, c.partition.index, err)
	}
	for i := range reply.List(0) {
		row := reply.List(0).List(i)
		faults.add(Fault{Kind: row.Text(0), Tenant: row.Text(1), Detail: row.Text(2), Count: 1})
	}
	return reply.List(1), nil
}

// runScan repeats a step until its cursor is 0. If visit is not nil, it gets each row that the step returns.
func (c *checker) runScan(ctx context.Context, name string, args stepArgs, visit func(row redisconn.Reply)) error {
	for args["cursor"] = "0"; ; {
		result, err := c.runStep(ctx, c.faults, name, args)
		if err != nil {
			return err
		}
		for i := 0; visit != nil && i < len(result.List(1)); i++ {
			visit(result.List(1).List(i))
		}
		if args["cursor"] = result.Text(0); result.Text(0) == "0" {
			return nil
		}
	}
}

func (c *checker) scanIndexes(ctx context.Context, tenantUID, ownerUID string, names ...string) error {
	for _, name := range names {
		if err := c.runScan(ctx, "scanIndex", stepArgs{"index": name, "tenant": tenantUID, "owner": ownerUID}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) addNote(format string, args ...any) {
	c.report.Notes = append(c.report.Notes, fmt.Sprintf(format, args...))
}

// run checks the partition, and adds what it finds to found. A repair repeats that until a round finds nothing.
func (c *checker) run(ctx context.Context, mismatch *archive.GenerationError, found faultSet) (err error) {
	if mismatch != nil {
		c.isRedisBehind = isRedisBehind(mismatch)
		found.addf("generation", "", "the archive has generation %d of partition %d and Redis has %d, so they are from different times",
			mismatch.Archive, mismatch.Partition, mismatch.Redis)
	}
	if db := c.store.config.Archive; db != nil && c.options.Repair {
		if c.writer, err = db.NewWriter(ctx, c.partition.index, c.lockToken); err != nil {
			return err
		} else if err := c.store.repairDeletions(ctx, c.partition, found); err != nil {
			return err
		}
	}
	tenantCount, eventCount := c.report.TenantCount, c.report.EventCount
	for range maxRepairRounds {
		c.faults, c.report.TenantCount, c.report.EventCount = faultSet{}, tenantCount, eventCount
		err := c.runRound(ctx)
		if found.addAll(c.faults); err != nil || !c.options.Repair {
			return err
		} else if c.isRedisBehind = false; len(c.faults) == 0 {
			return c.finishRepair(ctx, mismatch)
		}
	}
	remaining := c.faults.listSorted()[0]
	return fmt.Errorf("partition %d still has faults after %d rounds of repair, such as: %s", c.partition.index, maxRepairRounds, remaining.Detail)
}

func (c *checker) runRound(ctx context.Context) error {
	if err := c.checkArchivedTenants(ctx); err != nil {
		return err
	}
	for _, name := range []string{"scanEvents", "scanDeliveries"} {
		if err := c.runScan(ctx, name, stepArgs{}, nil); err != nil {
			return err
		}
	}
	if err := c.scanIndexes(ctx, "", "", "leases", "deadLetters"); err != nil {
		return err
	}
	subscriptionUIDs := map[string][]string{} // by tenant UID
	err := errors.Join(
		c.runScan(ctx, "listTenants", stepArgs{}, func(row redisconn.Reply) { subscriptionUIDs[row.Text(0)] = nil }),
		c.runScan(ctx, "listSubscriptions", stepArgs{}, func(row redisconn.Reply) {
			subscriptionUIDs[row.Text(1)] = append(subscriptionUIDs[row.Text(1)], row.Text(0))
		}))
	if err != nil {
		return err
	}
	for tenantUID, uids := range subscriptionUIDs {
		if err := c.checkTenant(ctx, tenantUID, uids); err != nil {
			return err
		}
	}
	if _, err := c.runStep(ctx, c.faults, "checkTimers", nil); err != nil {
		return err
	}
	return c.runRecount(ctx, "readPartition", nil, c.recountPartition)
}

func (c *checker) checkTenant(ctx context.Context, tenantUID string, subscriptionUIDs []string) error {
	if err := c.scanIndexes(ctx, tenantUID, tenantUID, "pinned", "unpinned", "ownDeadLetters"); err != nil {
		return err
	}
	for _, uid := range subscriptionUIDs {
		if err := c.scanIndexes(ctx, tenantUID, uid, "orderingQueue", "queue", "ownDeadLetters"); err != nil {
			return err
		}
	}
	for uids := range slices.Chunk(subscriptionUIDs, subscriptionsPerStep) {
		if _, err := c.runStep(ctx, c.faults, "checkSubscriptions", stepArgs{"tenant": tenantUID, "uids": uids}); err != nil {
			return err
		}
	}
	if _, err := c.runStep(ctx, c.faults, "checkTenant", stepArgs{"tenant": tenantUID}); err != nil {
		return err
	}
	tenantCount, eventCount, exactFaults := c.report.TenantCount, c.report.EventCount, c.faults
	return c.runRecount(ctx, "readTenant", stepArgs{"tenant": tenantUID}, func(ctx context.Context, state redisconn.Reply, faults faultSet) error {
		t := c.newTenantChecker(tenantUID, state, subscriptionUIDs)
		t.exactFaults, t.recountFaults, c.report.EventCount = exactFaults, faults, eventCount
		exactFaults = faultSet{} // a second run would count them twice
		if t.name != webhook.AuditTenant {
			c.report.TenantCount = tenantCount + 1
		}
		return t.run(ctx)
	})
}

// runRecount runs a recount that takes several calls, so a concurrent change can cause a mismatch. Its faults count only if
// a second run finds the same, while the owner's digest, which readStep returns first, does not change.
func (c *checker) runRecount(ctx context.Context, readStep string, args stepArgs,
	recount func(ctx context.Context, state redisconn.Reply, faults faultSet) error,
) error {
	state, err := c.runStep(ctx, nil, readStep, args)
	if err != nil || len(state) == 0 {
		return err
	} else if c.options.Repair {
		return recount(ctx, state, c.faults)
	}
	runs := []faultSet{{}, {}}
	for _, faults := range runs {
		if err := recount(ctx, state, faults); err != nil || len(faults) == 0 {
			return err
		}
		current, err := c.runStep(ctx, nil, readStep, args)
		if err != nil {
			return err
		} else if len(current) == 0 || current.Text(0) != state.Text(0) {
			c.report.BusyCount++
			return nil
		}
	}
	if maps.Equal(runs[0], runs[1]) {
		c.faults.addAll(runs[0])
	} else {
		c.report.BusyCount++
	}
	return nil
}

func (c *checker) recountPartition(ctx context.Context, _ redisconn.Reply, faults faultSet) error {
	var pendingCount, deadCount int
	isCounted := map[string]bool{} // a scan can return a tenant twice
	err := c.runScan(ctx, "listTenants", stepArgs{}, func(row redisconn.Reply) {
		if !isCounted[row.Text(0)] {
			isCounted[row.Text(0)], pendingCount, deadCount = true, pendingCount+row.Int(1), deadCount+row.Int(2)
		}
	})
	if err == nil {
		_, err = c.runStep(ctx, faults, "compareTotals", stepArgs{"tenant": "", "pendingCount": pendingCount, "deadCount": deadCount})
	}
	return err
}
