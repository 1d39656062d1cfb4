package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/textmatch"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

const (
	// textSearchDuration is the time after which a text search starts no further step.
	textSearchDuration    = 250 * time.Millisecond
	residentEventsPerStep = 500
)

// eventMatcher evaluates an EventFilter, apart from its ID and Tag, which scanEvents applies.
type eventMatcher struct {
	filter    webhook.EventFilter
	text      *textmatch.Matcher // nil if the filter has no Text
	isHexText bool
	hexBuffer []byte
}

func newEventMatcher(filter webhook.EventFilter) *eventMatcher {
	m := &eventMatcher{filter: filter}
	if filter.Text != "" {
		m.text, m.isHexText = textmatch.New(filter.Text), strings.Trim(filter.Text, "0123456789abcdefABCDEF") == ""
	}
	return m
}

func (m *eventMatcher) match(e *record.Event) bool {
	if m.filter.Type != "" && !webhook.MatchTypePattern(m.filter.Type, e.Type) || !e.IsAcceptedBetween(m.filter.Since, m.filter.Until) {
		return false
	}
	containsText := func(value string) bool { return m.text.Match([]byte(value)) }
	return m.text == nil || containsText(e.ID) || slices.ContainsFunc(e.Tags, containsText) || m.text.MatchJSON(e.Data)
}

// mayContainText rejects most entries without decoding their records, which have the tags and the id verbatim,
// unless record.EncodeID packed the id.
func (m *eventMatcher) mayContainText(entry archive.Entry) bool {
	if m.text.MatchJSON(entry.Payload) || m.text.Match(entry.Record) {
		return true
	} else if !m.isHexText {
		return false
	}
	m.hexBuffer = hex.AppendEncode(m.hexBuffer[:0], entry.Record)
	return m.text.Match(m.hexBuffer)
}

// scanForText examines a bounded range of events from high down, in Redis and then directly in the archive's blocks.
// It reads no further block once it has matchCount matches.
func (s *Store) scanForText(ctx context.Context, tenant string, matcher *eventMatcher, high int64, matchCount int) (step eventMatches, err error) {
	q := scanQuery{high: high, since: matcher.filter.Since, until: matcher.filter.Until, count: residentEventsPerStep, withData: true}
	c := s.newScanCall(tenant, q)
	s.runAll(ctx, []*call{c})
	resident, err := decodeEventRange(c)
	if err != nil {
		return step, err
	}
	step = selectMatches(resident, matcher)
	query := archive.EventQuery{
		Tenant: resident.partition.toTenantID(resident.tenantUID), Low: step.next + 1, High: min(high, resident.archivedThrough), SinceMS: ceilMillis(q.since),
	}
	if query.Low > query.High {
		return step, nil
	} else if resident.backdatedLow > resident.backdatedHigh { // otherwise an event's position does not imply its time
		query.UntilMS = ceilMillis(q.until)
	}
	var scannedSeqs []int64
	isResident := map[int64]bool{}
	for _, e := range resident.events {
		isResident[e.Seq()], scannedSeqs = true, append(scannedSeqs, e.Seq())
	}
	next, err := queryArchive(ctx, s, func(db *archive.Archive) (int64, error) {
		return db.ScanEntries(ctx, query, func(entry archive.Entry) bool {
			if isResident[entry.Seq] {
				return true
			}
			if scannedSeqs = append(scannedSeqs, entry.Seq); !matcher.mayContainText(entry) {
				return true
			}
			e := record.DecodeEvent(record.DecodeArchivedEvent(entry.Record).Event)
			if e.Data = entry.Payload; matcher.match(e) {
				e.Data, e.EncodedSeq = nil, string(record.Encoder(nil).Uint(record.SeqSize, entry.Seq))
				step.events, matchCount = append(step.events, e), matchCount-1
			}
			return matchCount > 0
		})
	})
	step.next = max(step.next, next)
	step.scannedCount = len(slices.DeleteFunc(scannedSeqs, func(seq int64) bool { return seq <= step.next }))
	step.events = slices.DeleteFunc(step.events, func(e *record.Event) bool { return e.Seq() <= step.next })
	slices.SortFunc(step.events, func(a, b *record.Event) int { return cmp.Compare(b.Seq(), a.Seq()) })
	return step, err
}
