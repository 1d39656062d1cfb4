package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// The model test applies random operations to a store and to a simple in-memory model, and compares the two.
func TestStoreAgreesWithModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		hasArchive := seed >= 4
		t.Run(fmt.Sprintf("seed %d, archive %t", seed, hasArchive), func(t *testing.T) {
			t.Parallel()
			m := &model{random: rand.New(rand.NewPCG(seed, 1)), subs: map[string]*modelSub{}}
			if hasArchive {
				m.fixture = newArchiveFixture(t, withPartitions(2))
			} else {
				m.fixture = newFixture(t, withPartitions(2))
			}
			steps := []func(){
				m.publishOne, m.publishOne, m.publishAndClaimSome, m.publishAndClaimSome, m.claimSome, m.claimSome, m.claimSome,
				m.recordOne, m.recordOne, m.recordOne, m.recordOne, m.recordOne, m.recordOne, m.recordOne,
				m.expireLeases, m.togglePause, m.replaceSub, m.requeueOne, m.requeueOne, m.eraseOne, m.trim,
			}
			for step := range 700 {
				steps[m.random.IntN(len(steps))]()
				if hasArchive {
					m.finishSweep() // evicts all that it can
				}
				if step%10 == 0 {
					m.compare()
				}
				if step%100 == 99 {
					m.expectNoFaults()
				}
			}
			m.finish()
		})
	}
}

var modelTenants = []string{"acme", "globex", "initech"}

type model struct {
	*fixture
	random   *rand.Rand
	subs     map[string]*modelSub // by tenant/id
	all      []*modelDelivery
	inFlight []modelAttempt
	claims   int
}

type modelSub struct {
	tenant, id     string
	ordered        bool
	status         webhook.SubscriptionStatus
	orderingQueues map[string][]*modelDelivery
}

type modelDelivery struct {
	sub        *modelSub
	event, key string
	id         string
	status     webhook.DeliveryStatus
	attempts   int
	inFlight   bool
	erased     bool
	trimmed    bool
}

type modelAttempt struct {
	claim      *Claim
	deliveries []*modelDelivery // several for a batch
}

func pickRandom[T any](m *model, items []T) T { return items[m.random.IntN(len(items))] }

func (m *model) listSubscriptions(tenant string) (subs []*modelSub) {
	for _, name := range slices.Sorted(maps.Keys(m.subs)) {
		if tenant == "" || m.subs[name].tenant == tenant {
			subs = append(subs, m.subs[name])
		}
	}
	return subs
}

func (d *modelDelivery) start() {
	if d.sub.status == webhook.Disabled && len(d.sub.orderingQueues[d.key]) == 0 {
		d.status = webhook.Dead
		return
	}
	if d.status = webhook.Pending; d.sub.ordered && d.key != "" {
		d.sub.orderingQueues[d.key] = append(d.sub.orderingQueues[d.key], d)
	}
}

func (d *modelDelivery) end(status webhook.DeliveryStatus) {
	if d.status = status; d.inFlight && d.erased && d.isQueueHead() {
		return // it leaves its ordering queue when its result is recorded
	}
	d.sub.orderingQueues[d.key] = slices.DeleteFunc(d.sub.orderingQueues[d.key], func(other *modelDelivery) bool { return other == d })
}

func (d *modelDelivery) isOpen() bool { return d.status.IsOpen() }

func (d *modelDelivery) isQueueHead() bool {
	queue := d.sub.orderingQueues[d.key]
	return len(queue) == 0 || queue[0] == d
}

func (m *model) replaceSub() {
	tenant, id := pickRandom(m, modelTenants), pickRandom(m, []string{"a", "b"})
	if old := m.subs[tenant+"/"+id]; old != nil {
		if m.random.IntN(3) > 0 {
			return
		}
		m.expectNoError(m.DeleteSubscription(m.t.Context(), tenant, id))
		old.status = record.SubscriptionDeleted
		for _, d := range m.all {
			if d.sub == old && d.isOpen() {
				d.end(webhook.Cancelled)
			}
		}
	}
	sub := &modelSub{tenant: tenant, id: id, ordered: m.random.IntN(3) > 0, status: webhook.Active, orderingQueues: map[string][]*modelDelivery{}}
	m.subscribe(tenant, id, func(s *webhook.Subscription) {
		if s.Ordered, s.MaxInFlight = sub.ordered, 4; m.random.IntN(2) == 0 {
			withBatch(3, 0)(s)
		}
	})
	m.subs[tenant+"/"+id] = sub
}

func (m *model) publishOne() {
	tenant, key := pickRandom(m, modelTenants), pickRandom(m, []string{"", "x", "y"})
	m.trackPublished(tenant, key, m.publish(tenant, newEvent("", withOrderingKey(key)))[0])
}

func (m *model) publishAndClaimSome() {
	tenant, key := pickRandom(m, modelTenants), pickRandom(m, []string{"", "x", "y"})
	receipts, claims, err := m.publishViaWorker(defaultClaimOptions, tenant, newEvent("", withOrderingKey(key)))
	m.expectNoError(err)
	m.trackPublished(tenant, key, receipts[0])
	m.startAttempts(claims)
}

func (m *model) trackPublished(tenant, key string, receipt webhook.Receipt) {
	expectEqual(m.t, "deliveries", receipt.Deliveries, len(m.listSubscriptions(tenant)))
	_, stored, err := m.GetEvent(m.t.Context(), tenant, receipt.ID)
	m.expectNoError(err)
	slices.SortFunc(stored, func(a, b webhook.Delivery) int { return int(a.SubscriptionID[0]) - int(b.SubscriptionID[0]) })
	for _, delivery := range stored {
		d := &modelDelivery{sub: m.subs[tenant+"/"+delivery.SubscriptionID], event: receipt.ID, key: key, id: delivery.ID}
		d.start()
		m.all = append(m.all, d)
	}
}

// verifyClaims checks that each claimed delivery is claimable. In a batch, it may follow its predecessors.
func (m *model) verifyClaims(claims []*Claim) (attempts []modelAttempt) {
	for _, claim := range claims {
		attempt, members := modelAttempt{claim: claim}, claim.Batch
		if members == nil {
			members = []*Claim{claim}
		}
		for _, member := range members {
			i := slices.IndexFunc(m.all, func(d *modelDelivery) bool { return d.id == member.DeliveryID() })
			if i < 0 {
				m.t.Fatalf("claimed %s, which the model does not know", member.DeliveryID())
			}
			d := m.all[i]
			queue := d.sub.orderingQueues[d.key]
			followsPredecessor := !d.isQueueHead() && slices.Contains(attempt.deliveries, queue[max(slices.Index(queue, d)-1, 0)])
			if d.status != webhook.Pending || d.inFlight || d.sub.status != webhook.Active || !d.isQueueHead() && !followsPredecessor {
				m.t.Fatalf("claimed %+v of %+v", *d, *d.sub)
			}
			expectEqual(m.t, "attempt number", member.Number, d.attempts+1)
			attempt.deliveries = append(attempt.deliveries, d)
		}
		attempts = append(attempts, attempt)
		m.claims += len(members)
	}
	// Subscription UIDs are random, so only sorted attempts make a seed repeatable.
	slices.SortFunc(attempts, func(a, b modelAttempt) int {
		return slices.Index(m.all, a.deliveries[0]) - slices.Index(m.all, b.deliveries[0])
	})
	return attempts
}

func (m *model) claimSome() { m.startAttempts(m.claim(defaultClaimOptions)) }

func (m *model) startAttempts(claims []*Claim) {
	for _, f := range m.verifyClaims(claims) {
		for _, d := range f.deliveries {
			d.inFlight = true
		}
		m.inFlight = append(m.inFlight, f)
	}
}

// expireLeases claims with leases that expire at once, and then records their results too late.
func (m *model) expireLeases() {
	expiring := defaultClaimOptions
	expiring.Timeout = 0
	late := m.claim(expiring)
	m.verifyClaims(late)
	m.claim(ClaimOptions{})
	m.recordResults(RetryDecision{Outcome: Exhausted, FailureKind: Gone}, late...)
}

func (m *model) recordOne() {
	if len(m.inFlight) == 0 {
		return
	}
	i := m.random.IntN(len(m.inFlight))
	claim, deliveries := m.inFlight[i].claim, m.inFlight[i].deliveries
	m.inFlight = slices.Delete(m.inFlight, i, i+1)
	decision := RetryDecision{Outcome: pickRandom(m, []Outcome{Delivered, Delivered, Delivered, Retry, Retry, Exhausted, LocalFailure, Interrupted})}
	if decision.Outcome == Retry && m.random.IntN(10) == 0 {
		decision.FailureKind = Gone
	}
	m.recordResults(decision, claim)
	m.recordResults(decision, claim) // as after a lost reply

	for _, d := range slices.Backward(deliveries) {
		d.applyResult(decision)
	}
	m.finishSweep()
}

func (d *modelDelivery) applyResult(decision RetryDecision) {
	if d.inFlight = false; d.status != webhook.Pending {
		d.end(d.status)
		return
	}
	if decision.Outcome != Interrupted {
		d.attempts++
	}
	switch {
	case decision.Outcome == Delivered:
		d.end(webhook.Delivered)
	case !d.isQueueHead(): // in a batch, only the head of an ordering queue fails
	case decision.FailureKind == Gone:
		d.sub.status = webhook.Disabled
	case decision.Outcome == Exhausted:
		d.end(webhook.Dead)
	}
}

// finishSweep runs the sweep to completion, and applies its effects to the model.
func (m *model) finishSweep() {
	m.sweep(longRetention)
	for changed := true; changed; {
		changed = false
		for _, d := range m.all {
			if d.sub.status == webhook.Disabled && d.status == webhook.Pending && !d.inFlight && d.isQueueHead() {
				d.end(webhook.Dead)
				changed = true
			}
		}
	}
}

func (m *model) togglePause() {
	if len(m.subs) == 0 {
		return
	}
	sub := pickRandom(m, m.listSubscriptions(""))
	if sub.status == webhook.Active && m.random.IntN(2) == 0 {
		sub.status = must(m.PauseSubscription(m.t.Context(), sub.tenant, sub.id)).Status
	} else {
		sub.status = must(m.ResumeSubscription(m.t.Context(), sub.tenant, sub.id)).Status
	}
}

func (m *model) requeueOne() {
	candidates := slices.DeleteFunc(slices.Clone(m.all), func(d *modelDelivery) bool {
		return d.trimmed || d.erased || d.status == webhook.Pending || d.sub.status == record.SubscriptionDeleted
	})
	if len(candidates) == 0 {
		return
	}
	d, requeue := pickRandom(m, candidates), m.ResendDelivery
	if d.status == webhook.Dead {
		if requeue = m.RedriveDeadLetter; m.random.IntN(3) == 0 {
			m.expectNoError(m.DiscardDeadLetter(m.t.Context(), d.sub.tenant, d.id))
			d.end(webhook.Cancelled)
			return
		}
	}
	if err := requeue(m.t.Context(), d.sub.tenant, d.id); d.sub.status == webhook.Disabled {
		m.expectErrorCode(err, "subscription_disabled")
	} else {
		m.expectNoError(err)
		d.start()
	}
}

func (m *model) eraseOne() {
	if len(m.all) == 0 || m.random.IntN(2) == 0 {
		return
	}
	target := pickRandom(m, m.all[max(len(m.all)-20, 0):])
	if target.trimmed {
		return
	}
	m.expectNoError(m.EraseEvent(m.t.Context(), target.sub.tenant, target.event))
	for _, d := range m.all {
		if d.event == target.event {
			if d.erased = true; d.isOpen() {
				d.end(webhook.Cancelled)
			}
		}
	}
	m.finishSweep()
}

func (m *model) trim() {
	if m.random.IntN(3) > 0 {
		return
	}
	m.sweep(zeroRetention)
	for _, d := range m.all {
		// A deleted subscription's delivery in flight, and those ordered after it, are cancelled only when its result is recorded.
		pinned := slices.ContainsFunc(m.all, func(other *modelDelivery) bool { return other.event == d.event && other.isOpen() })
		if _, _, err := m.GetEvent(m.t.Context(), d.sub.tenant, d.event); !d.trimmed && isNotFound(err) {
			if d.trimmed = true; pinned {
				m.t.Fatalf("trimmed the event of %+v, which has an open delivery", *d)
			}
		}
	}
	m.all = slices.DeleteFunc(m.all, func(d *modelDelivery) bool { return d.trimmed })
}

func (m *model) compare() {
	m.finishSweep()
	type state struct {
		status   webhook.DeliveryStatus
		attempts int
	}
	got, expected := map[string]state{}, map[string]state{}
	for _, tenant := range modelTenants {
		for _, d := range m.listDeliveries(tenant, webhook.DeliveryFilter{}) {
			got[d.ID] = state{d.Status, d.AttemptCount}
		}
	}
	for _, d := range m.all {
		if expected[d.id] = (state{d.status, d.attempts}); got[d.id] != expected[d.id] {
			m.t.Fatalf("the store has %+v for %+v of %+v", got[d.id], *d, *d.sub)
		}
	}
	expectEqual(m.t, "deliveries listed", len(got), len(expected))

	dead := 0
	for _, sub := range m.listSubscriptions("") {
		subState := m.getState(sub.tenant, sub.id)
		expectEqual(m.t, "status", subState.Status, sub.status)
		expectEqual(m.t, "pending count", subState.Health.Pending, len(m.listDeliveries(sub.tenant, webhook.DeliveryFilter{SubscriptionID: sub.id, Status: webhook.Pending})))
		expectEqual(m.t, "dead count", subState.Health.Dead, len(m.listDeadLetters(webhook.DeadLetterFilter{Tenant: sub.tenant, SubscriptionID: sub.id})))
		dead += subState.Health.Dead
		m.verifyLocations(sub, subState.Health.Pending)
	}
	overview := must(m.GetOverview(m.t.Context()))
	expectEqual(m.t, "dead letters of all tenants", len(m.listDeadLetters(webhook.DeadLetterFilter{})), dead)
	expectEqual(m.t, "dead in the overview", overview.Dead, dead)
	expectEqual(m.t, "in flight in the overview", overview.InFlight, len(m.inFlight))
}

// verifyLocations checks that each pending delivery is in exactly one location: in flight, queued, or blocked by its ordering key.
func (m *model) verifyLocations(sub *modelSub, pending int) {
	if m.config.Archive != nil && sub.status == webhook.Paused { // its new deliveries are in its backlog
		return
	}
	inFlight, blocked := 0, 0
	for _, d := range m.all {
		if d.sub == sub && d.status == webhook.Pending && d.inFlight && d.isQueueHead() { // the others count as blocked
			inFlight++
		}
	}
	orderingQueues := 0
	for _, queue := range sub.orderingQueues {
		orderingQueues, blocked = orderingQueues+len(queue), blocked+max(len(queue)-1, 0)
	}
	prefix, uid := m.findPartition(sub.tenant).prefix, must(m.readSubscription(m.t.Context(), sub.tenant, sub.id)).uid
	expectEqual(m.t, "in ordering queues", int(m.redis.ZCard(m.t.Context(), prefix+"ordering-queue:"+uid).Val()), orderingQueues)
	expectEqual(m.t, "in the queue", int(m.redis.ZCard(m.t.Context(), prefix+"queue:"+uid).Val()), pending-inFlight-blocked)
}

// finish checks that nothing is stuck, and that nothing is left once the tenants are deleted.
func (m *model) finish() {
	for slices.ContainsFunc(m.all, func(d *modelDelivery) bool { return d.status == webhook.Pending }) || len(m.inFlight) > 0 {
		for _, sub := range m.listSubscriptions("") {
			sub.status = must(m.ResumeSubscription(m.t.Context(), sub.tenant, sub.id)).Status
		}
		if m.claimSome(); len(m.inFlight) == 0 {
			m.t.Fatal("deliveries are pending and none can be claimed")
		}
		m.recordOne()
	}
	m.compare()
	m.expectNoFaults()
	if m.claims < 100 {
		m.t.Fatalf("only %d claims were made, too few to show much", m.claims)
	}
	m.sweep(zeroRetention)
	for _, tenant := range modelTenants {
		if t := must(m.GetTenant(m.t.Context(), tenant)); t.Dead == 0 {
			expectEqual(m.t, "bytes of a tenant with nothing open", t.Bytes, 0)
		}
	}
	m.expectNoError(m.forEachTenant(m.t.Context(), func(tenant string) error { return m.DeleteTenant(m.t.Context(), tenant) }))
	m.sweep(longRetention)
	m.expectNoFaults()
	expectEqualLists(m.t, "keys left", m.listPersistentKeys(), nil)
	expectEqual(m.t, "pending in the overview", must(m.GetOverview(m.t.Context())).Pending, 0)
}
