package source

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	tenantRetryDelay = time.Second
	// maxRetriedEvents is the part of a batch that the retried tenants share. The rest is for the other tenants.
	maxRetriedEvents = webhook.MaxBatchEvents / 2
	// unretainedKey stands for the tenant of an Unretained message, which must not delay its real tenant.
	unretainedKey = "_invalid"
)

// PendingList holds the messages that an Adapter has received and not acknowledged, and retries them from memory.
// Returning them to the broker would count towards its redelivery limit. Each tenant's messages stay in order, and
// those of a tenant that cannot publish do not delay the others. Handle identifies a message to the broker.
// The zero value is an empty list.
type PendingList[Handle any] struct {
	entries   []*pendingEntry[Handle] // in order of arrival
	batch     []*pendingEntry[Handle] // of the last SelectBatch
	byteCount int
	retryAt   map[string]time.Time // by tenant
}

type pendingEntry[Handle any] struct {
	message Message
	handle  Handle
	tenant  *string // parsed on demand, which is only while a tenant is being retried
	isDone  bool
}

func (e *pendingEntry[Handle]) getTenant() string {
	if e.tenant == nil {
		e.tenant = new(webhook.ParseTenantEvent(e.message.Body).Tenant)
	}
	return *e.tenant
}

// Add appends a message.
func (l *PendingList[Handle]) Add(message Message, handle Handle) {
	l.entries, l.byteCount = append(l.entries, &pendingEntry[Handle]{message: message, handle: handle}), l.byteCount+len(message.Body)
}

// Len returns the number of messages.
func (l *PendingList[Handle]) Len() int { return len(l.entries) }

// ByteCount returns the total size of the messages' bodies.
func (l *PendingList[Handle]) ByteCount() int { return l.byteCount }

// ComputeWait returns how long an Adapter may wait for new messages before it calls SelectBatch: at most maxWait.
func (l *PendingList[Handle]) ComputeWait(now time.Time, maxWait time.Duration) time.Duration {
	for _, retryAt := range l.listRetryTimes() {
		if maxWait = min(maxWait, retryAt.Sub(now)); maxWait <= 0 {
			return 0
		}
	}
	return maxWait
}

// listRetryTimes yields each entry with its tenant's retry time, which is zero unless the tenant is being retried.
func (l *PendingList[Handle]) listRetryTimes() iter.Seq2[*pendingEntry[Handle], time.Time] {
	return func(yield func(*pendingEntry[Handle], time.Time) bool) {
		for _, entry := range l.entries {
			var retryAt time.Time
			if len(l.retryAt) > 0 {
				retryAt = l.retryAt[entry.getTenant()]
			}
			if !yield(entry, retryAt) {
				return
			}
		}
	}
}

// SelectBatch returns the result of Adapter.Read. If it is not empty, CompleteBatch must follow.
func (l *PendingList[Handle]) SelectBatch(now time.Time) (messages []Message) {
	tenantLimit := max(1, maxRetriedEvents/max(1, len(l.retryAt)))
	retriedCounts, byteCount := map[string]int{}, 0
	l.batch = nil
	for entry, retryAt := range l.listRetryTimes() {
		if len(messages) == webhook.MaxBatchEvents || byteCount >= webhook.MaxBatchBytes {
			break
		}
		if !retryAt.IsZero() {
			if retryAt.After(now) || retriedCounts[entry.getTenant()] == tenantLimit {
				continue
			}
			retriedCounts[entry.getTenant()]++
		}
		l.batch, messages, byteCount = append(l.batch, entry), append(messages, entry.message), byteCount+len(entry.message.Body)
	}
	return messages
}

// CompleteBatch removes the messages of the last SelectBatch that are Done, and returns their handles.
func (l *PendingList[Handle]) CompleteBatch(now time.Time, outcomes []Outcome) (doneHandles []Handle) {
	retryAt := map[string]time.Time{}
	for i, entry := range l.batch {
		switch outcomes[i] {
		case Done:
			entry.isDone, doneHandles, l.byteCount = true, append(doneHandles, entry.handle), l.byteCount-len(entry.message.Body)
		case Unretained:
			entry.tenant = new(unretainedKey)
			fallthrough
		case Deferred, Failed:
			retryAt[entry.getTenant()] = now.Add(tenantRetryDelay)
		}
	}
	l.batch, l.entries = nil, slices.DeleteFunc(l.entries, func(entry *pendingEntry[Handle]) bool { return entry.isDone })
	// A tenant is retried until it has no message left.
	remaining := map[string]time.Time{}
	for entry, previousRetryAt := range l.listRetryTimes() {
		if !previousRetryAt.IsZero() {
			remaining[entry.getTenant()] = previousRetryAt
		}
	}
	maps.Copy(remaining, retryAt)
	l.retryAt = remaining
	return doneHandles
}
