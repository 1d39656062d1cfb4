package archive

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The table postings is an inverted index. A term is an event type, or the subscription and outcome of a delivery.
// A row lists the events that have a term, among bucketSize consecutive sequence numbers. An event thus takes 2 bytes
// for each term, where an ordinary index would take about 30.

const (
	postingRadix = 32
	bucketSize   = postingRadix * postingRadix
	postingSize  = 2 // an offset in the bucket, as two digits from '0' on

	typeTermPrefix, deliveryTermPrefix = "t", "d"
)

// formatDeliveryTerm returns a term such as "d01ab23cd delivered true ,200,503,". Filter.toDeliveryRange matches it.
func formatDeliveryTerm(d *Delivery) string {
	term := append(make([]byte, 0, 64), deliveryTermPrefix...)
	term = append(append(term, d.SubscriptionUID...), ' ')
	term = append(append(term, d.Status...), ' ')
	term = append(strconv.AppendBool(term, d.HasFailedAttempts), " ,"...)
	for _, code := range d.StatusCodes {
		term = append(strconv.AppendInt(term, int64(code), 10), ',')
	}
	return string(term)
}

func appendPosting(postings []byte, seq int64) []byte {
	return append(postings, '0'+byte(seq%bucketSize/postingRadix), '0'+byte(seq%postingRadix))
}

// decodePosting returns the offset in its bucket of the first posting.
func decodePosting(postings string) int64 {
	return (int64(postings[0]-'0')*postingRadix + int64(postings[1]-'0')) % bucketSize
}

type postingKey struct {
	tenantID, bucket int64
	term             string
}

// postingSet collects the postings of a batch.
type postingSet map[postingKey][]byte

func (s postingSet) addEvent(tenantID int64, e *Event) {
	add := func(term string) {
		key := postingKey{tenantID, e.Seq / bucketSize, term}
		s[key] = appendPosting(s[key], e.Seq)
	}
	add(typeTermPrefix + e.Type)
	for i := range e.Deliveries {
		add(formatDeliveryTerm(&e.Deliveries[i]))
	}
}

// listRows returns the rows in the order of the primary key.
func (s postingSet) listRows() (rows [][]any) {
	for _, key := range slices.SortedFunc(maps.Keys(s), func(a, b postingKey) int {
		return cmp.Or(cmp.Compare(a.tenantID, b.tenantID), cmp.Compare(a.bucket, b.bucket), strings.Compare(a.term, b.term))
	}) {
		rows = append(rows, []any{key.tenantID, key.bucket, key.term, string(s[key])})
	}
	return rows
}

func appendPostingRows(ctx context.Context, tx transaction, table string, columns []string, rows [][]any) error {
	return upsertRows(ctx, tx, table, columns, rows, "(tenant_id, bucket, term) DO UPDATE SET offsets = postings.offsets || excluded.offsets")
}

// deletePostings removes the events from the postings of all terms. seqs must not be empty.
func deletePostings(ctx context.Context, tx transaction, tenant TenantID, seqs []int64) error {
	deleted := seqSet{}
	for _, seq := range seqs {
		deleted.getBitmap(seq / bucketSize).add(seq % bucketSize)
	}
	type row struct {
		bucket        int64
		term, offsets string
	}
	rows, err := queryRows(ctx, tx, func(r *row) []any { return []any{&r.bucket, &r.term, &r.offsets} },
		"SELECT bucket, term, offsets FROM postings WHERE tenant_id = $1 AND bucket IN "+formatList(deleted.listBuckets()), int64(tenant))
	for i := 0; i < len(rows) && err == nil; i++ {
		r, isDeleted := rows[i], deleted[rows[i].bucket]
		var kept []byte
		for rest := r.offsets; len(rest) >= postingSize; rest = rest[postingSize:] {
			if !isDeleted.has(decodePosting(rest)) {
				kept = append(kept, rest[:postingSize]...)
			}
		}
		const isRow = " WHERE tenant_id = $1 AND bucket = $2 AND term = $3"
		if len(kept) == 0 {
			_, err = tx.ExecContext(ctx, "DELETE FROM postings"+isRow, int64(tenant), r.bucket, r.term)
		} else if len(kept) < len(r.offsets) {
			_, err = tx.ExecContext(ctx, "UPDATE postings SET offsets = $4"+isRow, int64(tenant), r.bucket, r.term, string(kept))
		}
	}
	return err
}

// bitmap is a set of offsets in a bucket.
type bitmap [bucketSize / 64]uint64

func (b *bitmap) add(offset int64)      { b[offset/64] |= 1 << (offset % 64) }
func (b *bitmap) has(offset int64) bool { return b[offset/64]&(1<<(offset%64)) != 0 }

// seqSet is a set of sequence numbers, by bucket.
type seqSet map[int64]*bitmap

func (s seqSet) getBitmap(bucket int64) *bitmap {
	if s[bucket] == nil {
		s[bucket] = &bitmap{}
	}
	return s[bucket]
}

func (s seqSet) listBuckets() []int64 { return slices.Sorted(maps.Keys(s)) }

// intersect removes the members that other lacks.
func (s seqSet) intersect(other seqSet) {
	for bucket, offsets := range s {
		for i, word := range other.getBitmap(bucket) {
			offsets[i] &= word
		}
		if *offsets == (bitmap{}) {
			delete(s, bucket)
		}
	}
}

// listDescending returns up to limit members from high down to low.
func (s seqSet) listDescending(low, high int64, limit int) (seqs []int64) {
	for _, bucket := range slices.Backward(s.listBuckets()) {
		offsets, first := s[bucket], bucket*bucketSize
		for seq := min(high, first+bucketSize-1); seq >= max(low, first) && len(seqs) < limit; seq-- {
			if offsets.has(seq - first) {
				seqs = append(seqs, seq)
			}
		}
	}
	return seqs
}
