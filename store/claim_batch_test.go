package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func withBatch(maxEvents int, maxWait time.Duration) func(*webhook.Subscription) {
	return func(sub *webhook.Subscription) {
		sub.Batch = &webhook.Batch{MaxEvents: maxEvents, MaxWait: webhook.Duration(maxWait), MaxBytes: 10_000}
	}
}

func withDataSize(size int) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.Data = []byte(strings.Repeat("1", size)) }
}

// claimBatches claims what is due, and checks the number of deliveries in each batch.
func (f *fixture) claimBatches(expectedSizes ...int) []*Claim {
	f.t.Helper()
	claims := f.claim(defaultClaimOptions)
	var sizes []int
	for _, claim := range claims {
		sizes = append(sizes, len(claim.Batch))
	}
	expectEqualLists(f.t, "batch sizes", sizes, expectedSizes)
	return claims
}

// rejectBatch records a failure that any delivery of the batch may have caused.
func (f *fixture) rejectBatch(claim *Claim, isTooLarge bool) {
	var results []Result
	for _, member := range claim.Batch {
		results = append(results, member.NewResult(webhook.Attempt{Number: member.Number, Error: "rejected"}, RetryDecision{Outcome: Retry}))
	}
	f.findWorker(claim.Subscription.Tenant).addResult(claim.NewBatchResult(results, BatchDecision{Suspects: claim.Batch, IsTooLarge: isTooLarge}))
	f.recordResults(RetryDecision{})
}

func TestBatchWaitsWithoutLeaseUntilFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(10, time.Hour))
	expected := f.publishMany("acme", 9)
	f.claimBatches()
	expectEqual(t, "in flight while waiting", must(f.GetOverview(t.Context())).InFlight, 0)

	expected = append(expected, f.publishMany("acme", 16)...)
	claims := f.claimBatches(10, 10)
	expectEqualLists(t, "events", extractEventIDs(slices.Concat(claims[0].Batch, claims[1].Batch)), expected[:20])
	f.recordResults(RetryDecision{}, claims...)
	f.publishMany("acme", 2, withDataSize(4000))
	f.claimBatches()
	f.publishMany("acme", 1, withDataSize(20_000)) // exceeds max_bytes, so it is sent alone
	f.claimBatches(7, 1)
}

func TestPartialBatchIsClaimedAfterMaxWait(t *testing.T) {
	t.Parallel()
	const maxWait = 100 * time.Millisecond
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(10, maxWait))
	started := time.Now()
	f.publishMany("acme", 3)
	var claims []*Claim
	redistest.WaitUntil(t, func() error {
		if claims = f.claim(defaultClaimOptions); len(claims) == 0 {
			return errors.New("the batch has not been claimed")
		}
		return nil
	})
	if elapsed := time.Since(started); elapsed < maxWait-time.Millisecond || len(claims[0].Batch) != 3 {
		t.Fatalf("claimed %d deliveries after %v; expected 3 after %v", len(claims[0].Batch), elapsed, maxWait)
	}
}

func TestEditingBatchAppliesToWaitingDeliveries(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(10, time.Hour))
	f.publishMany("acme", 5)
	setBatch := func(change func(*webhook.Subscription)) {
		must(f.UpdateSubscription(t.Context(), "acme", "a", func(sub *webhook.Subscription) error {
			change(sub)
			return nil
		}))
	}
	setBatch(withBatch(3, time.Hour))
	inFlight := f.claimBatches(3)
	setBatch(func(sub *webhook.Subscription) { sub.Batch = nil })
	f.recordResults(RetryDecision{}, append(f.claimBatches(0, 0), inFlight...)...)
	expectEqual(t, "pending", f.getState("acme", "a").Health.Pending, 0)
}

func TestLimitsCountBatchedRequestsAcrossNodes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	peer := openFixture(t, f.server)
	f.subscribe("acme", "a", withBatch(10, 0), func(s *webhook.Subscription) { s.MaxInFlight = 2 })
	f.publishMany("acme", 50)
	claims := f.claimBatches(10, 10)
	peer.claimBatches()
	expectEqual(t, "pending listed", len(f.listDeliveries("acme", webhook.DeliveryFilter{Status: webhook.Pending})), 50)
	f.recordResults(RetryDecision{}, claims[0])
	peer.claimBatches(10)

	f.subscribe("globex", "a", withBatch(10, 0), func(s *webhook.Subscription) {
		s.RateLimit = &webhook.RateLimit{Count: 2, Per: webhook.Duration(time.Hour)}
	})
	f.publishMany("globex", 50)
	f.recordResults(RetryDecision{}, f.claimBatches(10)...)
	peer.claimBatches()
}

func TestRejectedBatchIsSplitWithoutCountingFailures(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(6, time.Hour))
	f.publishMany("acme", 8) // two wait for the next batch, and must not join or delay the parts
	f.rejectBatch(f.claimBatches(6)[0], false)
	parts := f.claimBatches(4, 2)
	f.recordResults(RetryDecision{}, parts[0])
	f.rejectBatch(parts[1], false)
	singles := f.claimBatches(1, 1)
	expectEqual(t, "attempt number", singles[0].Batch[0].Number, 3)
	expectEqual(t, "failures", singles[0].Batch[0].Failures, 0)
	expectEqual(t, "dead reason while pending", must(f.GetDelivery(t.Context(), "acme", singles[0].Batch[0].DeliveryID())).DeadReason, "")

	f.recordResults(RetryDecision{}, singles[1])
	f.rejectBatch(singles[0], false)
	expectEqual(t, "failures of a single delivery", f.claimBatches(1)[0].Batch[0].Failures, 1)
}

func TestTooLargeBatchReducesFurtherBatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(8, 0))
	f.publishMany("acme", 8)
	f.rejectBatch(f.claimBatches(8)[0], true)
	f.recordResults(RetryDecision{}, f.claimBatches(4, 4)...)
	f.publishMany("acme", 8)
	f.claimBatches(4, 4)
}

func TestBatchCarriesAnOrderingKeyInOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withBatch(4, 0), withOrdering)
	expected := f.publishMany("acme", 6, withOrderingKey("x"))
	claim := f.claimBatches(4)[0]
	expectEqualLists(t, "first batch", extractEventIDs(claim.Batch), expected[:4])

	f.recordResults(RetryDecision{Outcome: Exhausted}, claim) // only the head of the key used an attempt
	claim = f.claimBatches(4)[0]
	expectEqualLists(t, "after the head became a dead letter", extractEventIDs(claim.Batch), expected[1:5])
	f.rejectBatch(claim, false)
	var delivered []string
	for _, size := range []int{2, 2, 1} {
		claim = f.claimBatches(size)[0]
		delivered = append(delivered, extractEventIDs(claim.Batch)...)
		f.recordResults(RetryDecision{}, claim)
	}
	expectEqualLists(t, "delivered", delivered, expected[1:])
}

func TestExpiredBatchLeaseIsRevokedWithoutAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	for i := range 3 {
		f.subscribe("acme", fmt.Sprint(i), withBatch(300, 0), func(s *webhook.Subscription) { s.Batch.MaxBytes = 1 << 20 })
	}
	f.publishMany("acme", 300)
	expiring := defaultClaimOptions
	expiring.Timeout = 0
	late := f.claim(expiring)
	expectEqual(t, "batches in one call", len(late), 2)
	f.claim(ClaimOptions{})
	f.recordResults(RetryDecision{Outcome: Exhausted}, late...)
	for _, claim := range append(f.claimBatches(300, 300), f.claimBatches(300)...) {
		expectEqual(t, "attempt number", claim.Batch[0].Number, 1)
	}
}
