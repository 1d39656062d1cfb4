package archive

import (
	"context"
	"slices"
)

// FindMisindexed returns the sequence numbers of those events whose postings or tags differ from what Save writes.
// events must be sorted, and not empty.
func (a *Archive) FindMisindexed(ctx context.Context, tenant TenantID, events []Event) (seqs []int64, err error) {
	buckets := seqSet{}
	termsBySeq, tagsBySeq := map[int64][]string{}, map[int64][]string{}
	for i := range events {
		buckets.getBitmap(events[i].Seq / bucketSize).add(events[i].Seq % bucketSize)
		seqs = append(seqs, events[i].Seq)
	}
	var number int64
	var term, offsets string
	err = forEachRow(ctx, a.reader, []any{&number, &term, &offsets}, func() error {
		for ; len(offsets) >= postingSize; offsets = offsets[postingSize:] {
			if offset := decodePosting(offsets); buckets[number].has(offset) {
				termsBySeq[number*bucketSize+offset] = append(termsBySeq[number*bucketSize+offset], term)
			}
		}
		return nil
	}, "SELECT bucket, term, offsets FROM postings WHERE tenant_id = $1 AND bucket IN "+formatList(buckets.listBuckets()), int64(tenant))
	if err != nil {
		return nil, err
	}
	err = forEachRow(ctx, a.reader, []any{&number, &term}, func() error {
		tagsBySeq[number] = append(tagsBySeq[number], term)
		return nil
	}, "SELECT seq, tag FROM event_tags WHERE tenant_id = $1 AND seq IN "+formatList(seqs), int64(tenant))

	seqs = nil
	for i := 0; i < len(events) && err == nil; i++ {
		e, postings := &events[i], postingSet{}
		postings.addEvent(int64(tenant), e)
		var terms []string
		for key := range postings {
			terms = append(terms, key.term)
		}
		if !hasSameMembers(terms, termsBySeq[e.Seq]) || !hasSameMembers(e.listIndexedTags(), tagsBySeq[e.Seq]) {
			seqs = append(seqs, e.Seq)
		}
	}
	return seqs, err
}

func hasSameMembers(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
