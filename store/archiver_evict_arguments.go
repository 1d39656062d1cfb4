package store

import (
	"strconv"

	"github.com/recapito/recapito/store/internal/record"
)

// deletionKey names a key by its field in lua/lib/keys.lua and its suffix.
type deletionKey struct{ name, suffix string }

// deletionSet has the hash fields and set members that script.EvictEvents deletes, by key.
type deletionSet map[deletionKey][]any

func (s deletionSet) add(name, suffix, member string) {
	key := deletionKey{name, suffix}
	s[key] = append(s[key], member)
}

// encodeEviction returns the arguments of script.EvictEvents that describe a batch. Unless trustsCopy is set, the
// script compares a digest of each event; otherwise only of those that are not finished.
func encodeEviction(tenants []tenantCopy, trustsCopy bool) []any {
	args, deletions := []any{len(tenants)}, deletionSet{}
	var eventFields []any
	for _, tenant := range tenants {
		var digests record.Encoder
		var finished record.FinishedEvents
		for _, c := range tenant.candidates {
			switch {
			case c.isFinished && trustsCopy:
				eventFields = append(eventFields, c.field)
				deletions.addEvent(tenant.uid, c, &finished)
			case c.isCopied():
				digests = digests.Raw(c.EncodedSeq).Raw(c.records.ComputeDigest())
			default:
				digests = digests.Raw(c.EncodedSeq).Raw(record.NoDigest)
			}
		}
		args = append(args, tenant.uid, []byte(digests), finished.Encode())
	}
	args = append(append(args, "events", "", len(eventFields)), eventFields...)
	for key, members := range deletions {
		args = append(append(args, key.name, key.suffix, len(members)), members...)
	}
	return args
}

// addEvent adds all that belongs to a finished event except its record, as events.delete and deliveries.delete do in Lua.
func (s deletionSet) addEvent(tenantUID string, c *candidate, finished *record.FinishedEvents) {
	finished.DeliveryCount += len(c.deliveries)
	finished.ContentBytes += c.MetadataSize + len(c.payload)
	for i := range c.deliveries {
		finished.ContentBytes += len(c.deliveries[i].History)
		s.add("deliveries", "", c.Target(i)+c.EncodedSeq)
	}
	s.add("payloadsPrefix", strconv.Itoa(c.Chunk), c.field)
	for _, tag := range c.Tags {
		s.add("tagsPrefix", tenantUID, string(record.Encoder(nil).Text(2, tag).Raw(c.EncodedSeq)))
	}
	if c.hasOverflowTargets {
		s.add("overflowTargets", "", c.field)
	}
	if c.isMarked {
		finished.MarkedCount++
		s.add("pinnedPrefix", tenantUID, c.EncodedSeq)
		s.add("unpinnedPrefix", tenantUID, c.EncodedSeq)
	} else {
		finished.NewCount++
	}
	if c.isRestored {
		s.add("restoredEvents", "", c.field)
	}
	if c.HasCallerID || c.IdempotencyKey != "" {
		finished.RetainedIDs = finished.RetainedIDs.Raw(c.EncodedSeq).Text(4, c.records.Event)
	} else if c.records.IDEntry != "" {
		s.add("eventIds", "", c.idField)
	}
}
