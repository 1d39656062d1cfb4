package archive

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	maxBucketsPerRead = 256
	// maxIntersectedPostings bounds the work for two conditions that are both common but seldom hold together.
	maxIntersectedPostings = 1 << 20

	// maxTermByte sorts after every character of a term.
	maxTermByte = "\x7f"
)

// Filter selects events by their type, and by the conditions that one of their deliveries meets.
type Filter struct {
	TypePattern string // an event type, or a prefix followed by *

	SubscriptionUID   string
	Status            webhook.DeliveryStatus
	StatusCode        int
	HasFailedAttempts *bool
}

// termRange selects the terms from low to high that match a LIKE pattern.
type termRange struct{ low, high, pattern string }

func (f Filter) toTypeRange() termRange {
	if prefix, isWildcard := strings.CutSuffix(typeTermPrefix+f.TypePattern, "*"); isWildcard {
		return termRange{prefix, prefix + maxTermByte, "%"}
	}
	return termRange{typeTermPrefix + f.TypePattern, typeTermPrefix + f.TypePattern, "%"}
}

func (f Filter) toDeliveryRange() termRange {
	prefix, hasFailed, codes := deliveryTermPrefix+f.SubscriptionUID, "%", "%"
	if f.HasFailedAttempts != nil {
		hasFailed = strconv.FormatBool(*f.HasFailedAttempts)
	}
	if f.StatusCode != 0 {
		codes = fmt.Sprintf("%%,%d,%%", f.StatusCode)
	}
	return termRange{prefix, prefix + maxTermByte, strings.Join([]string{"%", cmp.Or(string(f.Status), "%"), hasFailed, codes}, " ")}
}

// listTermRanges returns one or two ranges. The first is the one that probably has fewer postings.
func (f Filter) listTermRanges() []termRange {
	selectsFailures := f.HasFailedAttempts != nil && *f.HasFailedAttempts || f.StatusCode >= 300 || f.Status != "" && f.Status != webhook.Delivered
	switch {
	case f.TypePattern == "":
		return []termRange{f.toDeliveryRange()}
	case f == Filter{TypePattern: f.TypePattern}:
		return []termRange{f.toTypeRange()}
	case selectsFailures:
		return []termRange{f.toDeliveryRange(), f.toTypeRange()}
	}
	return []termRange{f.toTypeRange(), f.toDeliveryRange()}
}

// findByFilter returns the newest events that match q.Filter. After maxIntersectedPostings it applies only one of the
// filter's term ranges, so the result can also have events that do not match.
func (a *Archive) findByFilter(ctx context.Context, q EventQuery) (headers []EventHeader, err error) {
	ranges, postingCount := q.Filter.listTermRanges(), 0
	for bucketCount := int64(1); q.Low <= q.High && len(headers) < q.Limit; bucketCount = min(4*bucketCount, maxBucketsPerRead) {
		last := sql.NullInt64{Int64: q.High / bucketSize}
		for _, terms := range slices.Backward(ranges) { // either may be the rare one
			if last, err = a.findLastBucket(ctx, q.Tenant, terms, last.Int64); err != nil || !last.Valid {
				return headers, err
			}
		}
		first := max(last.Int64-bucketCount+1, q.Low/bucketSize)
		matches, err := a.readPostings(ctx, q.Tenant, ranges[0], fmt.Sprintf("BETWEEN %d AND %d", first, last.Int64), &postingCount)
		if err == nil && len(ranges) > 1 && len(matches) > 0 && postingCount < maxIntersectedPostings {
			var others seqSet
			others, err = a.readPostings(ctx, q.Tenant, ranges[1], "IN "+formatList(matches.listBuckets()), &postingCount)
			matches.intersect(others)
		}
		if err != nil {
			return nil, err
		}
		seqs := matches.listDescending(q.Low, q.High, q.Limit-len(headers))
		if q.High = first*bucketSize - 1; len(seqs) == 0 {
			continue
		} else if len(seqs) == q.Limit-len(headers) { // some may expire before the next statement
			q.High = seqs[len(seqs)-1] - 1
		}
		found, err := queryRows(ctx, a.reader, func(h *EventHeader) []any { return []any{&h.Seq, &h.DataSize} },
			"SELECT seq, data_size FROM events WHERE tenant_id = $1 AND seq IN "+formatList(seqs)+" ORDER BY seq DESC", int64(q.Tenant))
		if err != nil {
			return nil, err
		}
		headers = append(headers, found...)
	}
	return headers, nil
}

// withTerms starts a query with the table terms, which has the termRange in $2 to $4 of the tenant in $1.
// It takes one index lookup for each distinct term, which neither database does for DISTINCT.
const withTerms = `WITH RECURSIVE terms_in_range (term) AS (
		SELECT (SELECT term FROM postings WHERE tenant_id = $1 AND term >= $2 ORDER BY term LIMIT 1)
		UNION ALL
		SELECT (SELECT term FROM postings WHERE tenant_id = $1 AND term > t.term ORDER BY term LIMIT 1) FROM terms_in_range t WHERE t.term < $3
	), terms AS (SELECT term FROM terms_in_range WHERE term <= $3 AND term LIKE $4) `

// findLastBucket returns the highest bucket up to maxBucket that has one of the terms.
func (a *Archive) findLastBucket(ctx context.Context, tenant TenantID, terms termRange, maxBucket int64) (sql.NullInt64, error) {
	buckets, err := queryValues[sql.NullInt64](ctx, a.reader, withTerms+"SELECT MAX((SELECT bucket FROM postings"+a.dialect.hintIndex("postings_by_term")+
		" WHERE tenant_id = $1 AND term = t.term AND bucket <= $5 ORDER BY bucket DESC LIMIT 1)) FROM terms t",
		int64(tenant), terms.low, terms.high, terms.pattern, maxBucket)
	if err != nil {
		return sql.NullInt64{}, err
	}
	return buckets[0], nil
}

// readPostings returns the events that have one of the terms in some buckets, and adds its work to postingCount.
func (a *Archive) readPostings(ctx context.Context, tenant TenantID, terms termRange, bucketCondition string, postingCount *int) (seqSet, error) {
	const postingsPerRow = 500 // reading a row takes about as long as decoding this many postings
	seqs := seqSet{}
	var bucket int64
	var postings string
	err := forEachRow(ctx, a.reader, []any{&bucket, &postings}, func() error {
		*postingCount += postingsPerRow + len(postings)/postingSize
		for offsets := seqs.getBitmap(bucket); len(postings) >= postingSize; postings = postings[postingSize:] {
			offsets.add(decodePosting(postings))
		}
		return nil
	}, withTerms+"SELECT bucket, offsets FROM terms t CROSS JOIN postings p"+a.dialect.hintIndex("postings_by_term")+
		" WHERE p.tenant_id = $1 AND p.term = t.term AND bucket "+bucketCondition, int64(tenant), terms.low, terms.high, terms.pattern)
	return seqs, err
}

// FilterTenants returns those of the tenants that have an event with the id or, if id is empty, with the tag.
// tenantIDs must not be empty.
func (a *Archive) FilterTenants(ctx context.Context, tenantIDs []int64, id, tag string) ([]TenantID, error) {
	source, value := "events e"+a.dialect.hintIndex("events_by_id")+" WHERE e.id = $1", a.dialect.encodeEventID(sanitizeText(id))
	if id == "" {
		source, value = "event_tags e"+a.dialect.hintIndex("event_tags_by_tag")+" WHERE e.tag = $1", sanitizeText(tag)
	}
	return queryValues[TenantID](ctx, a.reader, "SELECT t.id FROM tenants t WHERE t.id IN "+formatList(tenantIDs)+
		" AND (SELECT e.seq FROM "+source+" AND e.tenant_id = t.id LIMIT 1) IS NOT NULL", value)
}
