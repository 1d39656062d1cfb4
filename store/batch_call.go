package store

import (
	"bytes"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// batchCall holds the arguments and the reply of one call of script.ProcessBatch.
type batchCall struct {
	token    string
	isRetry  bool
	options  ClaimOptions
	results  []any
	requests []*publishRequest

	revokeUntil time.Time // see revocationCutoff

	// Set by buildCall.
	throttle *throttle
	events   []*outgoingEvent // of all requests

	// Set by readReply.
	now          time.Time     // Redis' time
	wait         time.Duration // until more may be due; negative if nothing is scheduled
	needsSweep   bool
	outcomes     redisconn.Reply // one for each event
	inlineClaims redisconn.Reply // of events that this call stored: lease and version, index in events
	storedClaims redisconn.Reply // of older events: lease and version, delivery, event, payload
	batchLeases  redisconn.Reply // each groups some of those claims
}

func (b *batchCall) buildCall(p *partition) *call {
	b.throttle = p.getThrottle()
	o := &b.options
	header := record.BatchHeader{
		Token: b.token, IsRetry: b.isRetry, ResultCount: len(b.results), Limits: b.throttle.MemoryLimits, RevokeUntil: b.revokeUntil,
		PercentFree: o.PercentFree, Slots: o.Slots, Share: o.Share, Bytes: o.Bytes,
		Timeout: o.Timeout, LeaseMargin: o.LeaseMargin, CircuitAfter: o.CircuitAfter, DisableAfter: o.DisableAfter,
	}
	args := append(make([]any, 0, 1+len(b.results)+2*len(b.requests)), header.Encode())
	args = append(args, b.results...)
	for _, request := range b.requests {
		for i := range request.events {
			e := &request.events[i]
			args, b.events = append(args, e.header, e.Payload), append(b.events, e)
		}
	}
	if len(b.events) > 0 {
		return newCall(p, script.ProcessBatchWithEvents, args...)
	}
	return newCall(p, script.ProcessBatch, args...)
}

func (b *batchCall) readReply(r redisconn.Reply) {
	b.now, b.wait, b.needsSweep = r.Time(0), time.Duration(r.Int(1))*time.Millisecond, r.Bool(2)
	b.outcomes, b.inlineClaims, b.storedClaims, b.batchLeases = r.List(3), r.List(4), r.List(5), r.List(6)
}

// completeBatch gives the publishers their outcomes and signals the changes.
func (s *Store) completeBatch(b *batchCall) {
	if b.needsSweep {
		trySignal(s.signals.sweepRequests)
	}
	resultBytes := 0
	for _, result := range b.results {
		resultBytes += len(result.([]byte))
	}
	s.signals.recordGrowth(resultBytes)
	outcomes := b.outcomes
	for _, r := range b.requests {
		r.outcomes, r.throttle, outcomes = outcomes[:len(r.events)], b.throttle, outcomes[len(r.events):]
		s.signals.broadcastChange(r.tenant, r.size.estimateMemory())
		r.done <- nil
	}
}

// decodeClaims returns the claims, oldest first, without their subscriptions.
func (b *batchCall) decodeClaims() []*Claim {
	claims := make([]*Claim, 0, len(b.storedClaims)/4+len(b.inlineClaims)/2)
	addClaim := func(leaseAndVersion string) *Claim {
		claim := &Claim{lease: leaseAndVersion[:record.LeaseSize], version: leaseAndVersion[record.LeaseSize:], Number: 1}
		claims = append(claims, claim)
		return claim
	}
	for row := b.storedClaims; len(row) > 0; row = row[4:] {
		claim, delivery := addClaim(row.Text(0)), record.DecodeDelivery(row.Text(1))
		claim.Number, claim.Failures, claim.history = delivery.AttemptCount+1, delivery.Failures, delivery.History
		if first, sharesEvent := row[2].(int64); sharesEvent { // the 1-based index of an earlier claim of this event
			claim.Event, claim.decodeErr = claims[first-1].Event, claims[first-1].decodeErr
		} else {
			event := record.DecodeEvent(row.Text(2))
			claim.Event, claim.decodeErr = &event.Event, event.SetPayload(row.Text(3))
		}
	}
	copies := make([]*webhook.Event, len(b.events))
	for row := b.inlineClaims; len(row) > 0; row = row[2:] {
		i := row.Int(1) - 1
		if copies[i] == nil { // a copy, so that a slow attempt does not retain the whole request body
			copies[i] = new(b.events[i].Event)
			copies[i].Data, copies[i].AcceptedAt = bytes.Clone(copies[i].Data), b.now
		}
		addClaim(row.Text(0)).Event = copies[i]
	}
	return groupBatches(claims, b.batchLeases)
}
