package dispatcher

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// maxBatchBuildDelay ends a batch early if its bodies are slow to compute, so that the request still fits in the lease.
const maxBatchBuildDelay = maxStartDelay / 2

// batchRequest is the part of a claimed batch that is sent.
type batchRequest struct {
	event   *webhook.Event // nil if nothing is sent
	members []*store.Claim
	indexes []int // of members in Claim.Batch
}

// attemptBatch sends the deliveries of claim.Batch in one request, and decides the retry of each.
func (d *Dispatcher) attemptBatch(ctx context.Context, claim *store.Claim) store.Result {
	if claim.Subscription.Batch == nil { // batching was turned off after the claim
		return newInterruptedResult(claim)
	}
	results := make([]store.Result, len(claim.Batch))
	request := d.buildBatchRequest(ctx, claim, results)
	if request.event == nil {
		return claim.NewBatchResult(results, store.BatchDecision{})
	}
	result, wasSent := d.sendBatch(ctx, claim.Subscription, request)
	decisions, batchDecision := decideBatchRetry(&result, wasSent, claim.Subscription.Retry.WithDefaults(d.config.Retry), request.members, d.jitter())
	if size := len(request.members); size > 1 {
		result.Response = "" // it may quote another event, whose erasure would not remove this copy
		if !result.Succeeded() {
			result.Error += describeBatchFailure(size, batchDecision)
		}
	}
	for i, member := range request.members {
		result.Number = member.Number
		d.reportAttempt(member, Report{Result: result, BatchSize: len(request.members), BatchIndex: i}, decisions[i])
		results[request.indexes[i]] = member.NewResult(result.Attempt, decisions[i])
	}
	return claim.NewBatchResult(results, batchDecision)
}

// buildBatchRequest encodes the deliveries that fit, and sets the results of the others. The claim only estimates sizes.
func (d *Dispatcher) buildBatchRequest(ctx context.Context, claim *store.Claim, results []store.Result) (request batchRequest) {
	builder := claim.Subscription.NewBatchBuilder(len(claim.Batch), claim.DataSize())
	blockedKeys := map[string]bool{} // ordering keys with an event that is not sent
	for i, member := range claim.Batch {
		if blockedKeys[member.Event.OrderingKey] || i > 0 && time.Since(claim.RequestedAt) > maxBatchBuildDelay {
			results[i] = newInterruptedResult(member)
			continue
		}
		switch isAdded, err := builder.Add(member.Event); {
		case err != nil:
			results[i] = d.failEncoding(ctx, member, request.members)
			blockedKeys[member.Event.OrderingKey] = isOrdered(member)
		case isAdded:
			request.members, request.indexes = append(request.members, member), append(request.indexes, i)
		default:
			results[i] = newInterruptedResult(member)
		}
	}
	if len(request.members) > 0 {
		request.event = builder.Build()
	}
	return request
}

func isOrdered(claim *store.Claim) bool {
	return claim.Subscription.Ordered && claim.Event.OrderingKey != ""
}

// failEncoding returns the result of a delivery whose body cannot be encoded. If it has a predecessor among
// the earlier members of the request, it is released, and fails when it is the first of its ordering key.
func (d *Dispatcher) failEncoding(ctx context.Context, member *store.Claim, earlier []*store.Claim) store.Result {
	hasSameKey := func(other *store.Claim) bool { return other.Event.OrderingKey == member.Event.OrderingKey }
	if isOrdered(member) && slices.ContainsFunc(earlier, hasSameKey) {
		return newInterruptedResult(member)
	}
	return d.attempt(ctx, member) // fails in the same way, before it sends anything
}

// sendBatch also reports whether the request got as far as the endpoint, so that its content could have had an effect.
func (d *Dispatcher) sendBatch(ctx context.Context, sub *webhook.Subscription, request batchRequest) (result Result, wasSent bool) {
	attemptNumber := 0
	for _, member := range request.members {
		attemptNumber = max(attemptNumber, member.Number)
	}
	var wroteHeaders atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { wroteHeaders.Store(true) }})
	result = d.config.Sender.Send(ctx, sub, request.event, attemptNumber)
	return result, wroteHeaders.Load()
}

// decideBatchRetry returns the decision for each member of a request, and how to group them next time. A failure that
// one event may have caused counts toward a delivery's retry limit only if the delivery was alone in the request.
// All members get the same jitter, so that they stay together.
func decideBatchRetry(result *Result, wasSent bool, policy webhook.RetryPolicy, members []*store.Claim, jitter float64) ([]store.RetryDecision, store.BatchDecision) {
	decisions, getJitter := make([]store.RetryDecision, len(members)), func() float64 { return jitter }
	for i, member := range members {
		decisions[i] = decideRetry(result, policy, member.Failures, getJitter)
	}
	isLastAttempt := slices.ContainsFunc(decisions, func(d store.RetryDecision) bool { return d.Outcome == store.Exhausted })
	isEndpointFailure := isLastAttempt || decisions[0].Outcome == store.Retry
	if !isEndpointFailure || !wasSent || result.StatusCode == http.StatusGone || isAboutEndpoint(result.StatusCode) && !isLastAttempt {
		return decisions, store.BatchDecision{}
	}
	if len(members) == 1 {
		return decisions, store.BatchDecision{Suspects: members}
	}

	policy.MaxAttempts = webhook.MaxAttempts
	split := decideRetry(result, policy, 0, getJitter)
	if result.StatusCode/100 == 4 && !isAboutEndpoint(result.StatusCode) && result.RetryAfter == 0 {
		split.Wait = 0 // the endpoint is up, so the other events need not wait
	}
	return slices.Repeat([]store.RetryDecision{split}, len(members)),
		store.BatchDecision{Suspects: members, IsTooLarge: result.StatusCode == http.StatusRequestEntityTooLarge}
}

// isAboutEndpoint reports whether the status is unlikely to depend on the events. More requests would make it worse.
func isAboutEndpoint(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status/100 == 3
}

func describeBatchFailure(size int, decision store.BatchDecision) string {
	if decision.Suspects == nil {
		return fmt.Sprintf(" (in a batch of %d events)", size)
	}
	return fmt.Sprintf(" (in a batch of %d events, which is split; this attempt does not count toward the retry limit)", size)
}
