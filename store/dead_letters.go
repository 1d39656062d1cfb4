package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	deadLetterEntrySize = record.TimeSize + record.TenantUIDSize + record.SubscriptionUIDSize + record.SeqSize
	deadLettersPerScan  = 500
)

// needsRecords reports whether the filter has conditions that the index cannot evaluate.
func needsRecords(f *webhook.DeadLetterFilter) bool {
	return f.EventType != "" || f.Reason != "" || f.Tenant == "" && f.SubscriptionID != ""
}

func matchesDeadLetter(f *webhook.DeadLetterFilter, d *webhook.Delivery) bool {
	return d.Status == webhook.Dead &&
		(f.SubscriptionID == "" || d.SubscriptionID == f.SubscriptionID) &&
		(f.EventType == "" || d.EventType == f.EventType) &&
		(f.Reason == "" || d.DeadReason == f.Reason) &&
		!d.DeadAt.Before(f.Since) && (f.Until.IsZero() || d.DeadAt.Before(f.Until)) &&
		(!f.HideReserved || !webhook.IsReservedTenant(d.Tenant))
}

// deadLetterBounds returns the filter's time range as bounds for ZRANGE BYLEX.
func deadLetterBounds(f *webhook.DeadLetterFilter) (oldest, newest string) {
	oldest, newest = "["+string(record.Encoder(nil).Uint(record.TimeSize, ceilMillis(f.Since))), "+"
	if !f.Until.IsZero() {
		newest = "(" + string(record.Encoder(nil).Uint(record.TimeSize, ceilMillis(f.Until)))
	}
	return oldest, newest
}

// deadLetterEntry is a member of a dead-letter index: dead_at, followed by the delivery's ref.
type deadLetterEntry struct {
	partition *partition
	member    string
}

func toDeliveryRefs(entries []deadLetterEntry) []ref {
	refs := make([]ref, len(entries))
	for i, entry := range entries {
		refs[i] = ref{partition: entry.partition, key: entry.member[record.TimeSize:]}
	}
	return refs
}

// readDeadLetterEntries merges the indexes that the filter covers, and returns the first count entries in the range.
func (s *Store) readDeadLetterEntries(ctx context.Context, filter *webhook.DeadLetterFilter, from, to string, count int, newestFirst bool) ([]deadLetterEntry, error) {
	args, direction := []any{filter.Tenant, filter.SubscriptionID, from, to, count}, 1
	if newestFirst {
		args, direction = append(args, "REV"), -1
	}
	partitions := s.selectPartitions(filter.Tenant)
	replies, err := s.runOnEach(ctx, partitions, script.ReadDeadLetters, args...)
	var entries []deadLetterEntry
	var archived *archive.DeadLetterQuery
	for i, reply := range replies {
		for j := range reply.List(0) {
			entries = append(entries, deadLetterEntry{partition: partitions[i], member: reply.List(0).Text(j)})
		}
		if reply.Bool(1) {
			archived = newDeadLetterQuery(partitions[i], reply.Text(2), reply.Text(3), from, to, newestFirst)
		}
	}
	if archived != nil {
		var more []deadLetterEntry
		more, err = s.readArchivedDeadLetters(ctx, *archived, count)
		entries = append(entries, more...)
	}
	slices.SortFunc(entries, func(a, b deadLetterEntry) int { return direction * strings.Compare(a.member, b.member) })
	entries = slices.Compact(entries)
	return entries[:min(len(entries), count)], err
}

// ListDeadLetters lists dead letters, newest first.
func (s *Store) ListDeadLetters(ctx context.Context, filter webhook.DeadLetterFilter, paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
	return collectPage(paging, func(rest webhook.Paging, scanLimit int) (webhook.Page[webhook.Delivery], error) {
		return s.scanDeadLetterPage(ctx, &filter, rest, scanLimit)
	})
}

func (s *Store) scanDeadLetterPage(ctx context.Context, filter *webhook.DeadLetterFilter, paging webhook.Paging, scanLimit int) (page webhook.Page[webhook.Delivery], err error) {
	oldest, newest := deadLetterBounds(filter)
	if paging.Cursor != "" {
		position, err := decodeCursor(paging.Cursor, deadLetterEntrySize)
		if err != nil {
			return page, err
		}
		newest = "[" + position.Rest()
	}
	count := pageSize(paging)
	if needsRecords(filter) {
		count = scanLimit
	}
	entries, err := s.readDeadLetterEntries(ctx, filter, newest, oldest, count+1, true)
	if err != nil {
		return page, err
	}
	if len(entries) > count {
		entries, page.Next = entries[:count], encodeCursor(entries[count].member)
	}
	return s.fillPage(ctx, page, pageSize(paging), toDeliveryRefs(entries), false, func(d *webhook.Delivery) bool { return matchesDeadLetter(filter, d) },
		func(i int) string { return encodeCursor(entries[i].member) })
}

// RedriveDeadLetters redrives one batch of matching dead letters, oldest first. To continue, pass the result's Next as cursor.
func (s *Store) RedriveDeadLetters(ctx context.Context, filter webhook.DeadLetterFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	return s.applyToDeadLetters(ctx, redrive, &filter, cursor, dryRun)
}

// PurgeDeadLetters discards one batch of matching dead letters, oldest first. To continue, pass the result's Next as cursor.
func (s *Store) PurgeDeadLetters(ctx context.Context, filter webhook.DeadLetterFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	return s.applyToDeadLetters(ctx, discard, &filter, cursor, dryRun)
}

func (s *Store) applyToDeadLetters(ctx context.Context, action action, filter *webhook.DeadLetterFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	var refs []ref
	var next string
	var err error
	if filter.IDs != nil {
		refs, err = s.locateDeliveries(ctx, filter.Tenant, slices.Compact(slices.Sorted(slices.Values(filter.IDs))))
	} else {
		refs, next, err = s.nextDeadLetterRefs(ctx, filter, cursor)
	}
	if err == nil && (filter.IDs != nil || needsRecords(filter) || filter.HideReserved && filter.Tenant == "") {
		refs, err = s.filterDeadLetterRefs(ctx, filter, refs)
	}
	if err != nil {
		return webhook.Progress{}, err
	}
	progress, _, err := s.applyAction(ctx, action, refs, dryRun)
	progress.Next = next
	return progress, err
}

// The cursor holds the next entry, and the entry that was newest at the first call. A delivery that fails again
// during the iteration is newer than that, so it is not processed twice.
func (s *Store) nextDeadLetterRefs(ctx context.Context, filter *webhook.DeadLetterFilter, cursor string) (refs []ref, next string, err error) {
	from, newest := deadLetterBounds(filter)
	var last string
	if cursor == "" {
		latest, err := s.readDeadLetterEntries(ctx, filter, newest, from, 1, true)
		if len(latest) == 0 {
			return nil, "", err
		}
		last = latest[0].member
	} else {
		position, err := decodeCursor(cursor, 2*deadLetterEntrySize)
		if err != nil {
			return nil, "", err
		}
		from, last = "["+position.Raw(deadLetterEntrySize), position.Rest()
	}
	entries, err := s.readDeadLetterEntries(ctx, filter, from, "["+last, deadLettersPerScan+1, false)
	if len(entries) > deadLettersPerScan {
		entries, next = entries[:deadLettersPerScan], encodeCursor(entries[deadLettersPerScan].member+last)
	}
	return toDeliveryRefs(entries), next, err
}

// filterDeadLetterRefs returns the refs that match the filter, ordered by dead_at.
func (s *Store) filterDeadLetterRefs(ctx context.Context, filter *webhook.DeadLetterFilter, refs []ref) ([]ref, error) {
	found, err := s.readDeliveries(ctx, refs, false)
	var entries []deadLetterEntry
	for i, d := range found {
		if d != nil && matchesDeadLetter(filter, &d.Delivery) {
			entries = append(entries, deadLetterEntry{refs[i].partition, string(record.Encoder(nil).Time(d.DeadAt).Raw(refs[i].key))})
		}
	}
	slices.SortFunc(entries, func(a, b deadLetterEntry) int { return cmp.Compare(a.member, b.member) })
	return toDeliveryRefs(entries), err
}
