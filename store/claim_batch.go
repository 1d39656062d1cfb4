package store

import (
	"cmp"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

// BatchDecision says how the deliveries of a failed batch are grouped for their next attempt.
// The zero value lets them be grouped as before.
type BatchDecision struct {
	// Suspects are the deliveries in the request, if one of them may have caused the failure. Several are retried in
	// smaller batches, and the failure does not count toward their retry limit. A single one is retried alone.
	Suspects []*Claim
	// IsTooLarge also halves the size of the subscription's further batches for some minutes.
	IsTooLarge bool
}

// NewBatchResult combines the results of c.Batch, which must be in the same order.
func (c *Claim) NewBatchResult(results []Result, decision BatchDecision) Result {
	header := record.BatchResult{Lease: c.lease, IsSplit: len(decision.Suspects) > 1}
	if len(decision.Suspects) > 0 {
		header.SplitLevel = record.ComputeSplitLevel(len(decision.Suspects))
	}
	if decision.IsTooLarge {
		for _, suspect := range decision.Suspects {
			header.ReducedBytes += (len(suspect.Event.Data) + record.EnvelopeBytes) / 2
		}
	}
	encoded := header.Encode(len(results) * (len(results[0]) + 4))
	for _, result := range results {
		encoded = record.AppendBatchMember(encoded, result)
	}
	return encoded
}

// newUniformBatchResult gives every delivery of c.Batch the same result. A batch with an unreadable payload is split,
// so that it does not block the other deliveries.
func (c *Claim) newUniformBatchResult(attempt webhook.Attempt, decision RetryDecision) Result {
	results := make([]Result, len(c.Batch))
	for i, member := range c.Batch {
		results[i] = member.NewResult(attempt, decision)
	}
	if c.decodeErr != nil {
		return c.NewBatchResult(results, BatchDecision{Suspects: c.Batch})
	}
	return c.NewBatchResult(results, BatchDecision{})
}

// DataSize returns the size in bytes of the claimed events' data.
func (c *Claim) DataSize() (size int) {
	if c.Batch == nil {
		return len(c.Event.Data)
	}
	for _, member := range c.Batch {
		size += len(member.Event.Data)
	}
	return size
}

// resolveMembers copies what resolveClaims has added to c to the claims in c.Batch.
func (c *Claim) resolveMembers() {
	for _, member := range c.Batch {
		member.Subscription, member.version = c.Subscription, c.version
		member.RequestedAt, member.underMemoryPressure = c.RequestedAt, c.underMemoryPressure
	}
}

// groupBatches replaces the claims that batchLeases list with one claim for each batch.
func groupBatches(claims []*Claim, batchLeases redisconn.Reply) []*Claim {
	if len(batchLeases) == 0 {
		return claims
	}
	indexByLease := make(map[string]int, len(claims))
	for i, claim := range claims {
		indexByLease[claim.lease] = i
	}
	for n := range batchLeases {
		batch := &Claim{lease: batchLeases.Text(n)}
		leases := record.SplitBatchLease(batch.lease)
		batch.Batch = make([]*Claim, len(leases))
		for i, lease := range leases {
			index := indexByLease[lease]
			batch.Batch[i], claims[index] = claims[index], nil
			batch.decodeErr = cmp.Or(batch.decodeErr, batch.Batch[i].decodeErr)
		}
		batch.version = batch.Batch[0].version
		claims = append(claims, batch)
	}
	return slices.DeleteFunc(claims, func(claim *Claim) bool { return claim == nil })
}

// limitBatchedResults returns the first results, up to the one that reaches record.BatchedDeliveriesPerCall.
func limitBatchedResults(results []any) []any {
	deliveryCount := 0
	for i, result := range results {
		encoded, _ := result.([]byte)
		if deliveryCount += record.CountBatchedDeliveries(encoded); deliveryCount >= record.BatchedDeliveriesPerCall {
			return results[:i+1]
		}
	}
	return results
}
