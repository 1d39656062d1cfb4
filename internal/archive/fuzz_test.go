package archive

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func isSameEntry(a, b Entry) bool {
	return a.Seq == b.Seq && bytes.Equal(a.Record, b.Record) && bytes.Equal(a.Payload, b.Payload)
}

// FuzzBlock checks the round trip, and that a block with a changed byte or a lost tail is reported or read correctly.
func FuzzBlock(f *testing.F) {
	f.Add([]byte("record"), []byte(`{"a":1}`), uint32(300), uint16(9), byte(1))
	f.Add([]byte{}, []byte{}, uint32(0), uint16(0), byte(0xff))
	f.Fuzz(func(t *testing.T, record, payload []byte, seq uint32, index uint16, mask byte) {
		entries := []Entry{{Seq: int64(seq), Record: record, Payload: payload}, {Seq: int64(seq) + 1, Record: payload}}
		records, payloads := encodeBlock(entries)
		if got, err := decodeBlock(1, records, payloads); err != nil || !slices.EqualFunc(got, entries, isSameEntry) {
			t.Fatalf("got %v and the error %v, expected %v", got, err, entries)
		}
		changeByte := func(column []byte) []byte {
			column = bytes.Clone(column)
			column[int(index)%len(column)] ^= mask
			return column
		}
		for _, columns := range [][2][]byte{
			{changeByte(records), payloads}, {records, changeByte(payloads)},
			{records[:int(index)%len(records)], payloads}, {records, payloads[:int(index)%len(payloads)]},
		} {
			got, err := decodeBlock(1, columns[0], columns[1])
			if _, isReported := errors.AsType[*CorruptBlockError](err); !isReported && !slices.EqualFunc(got, entries, isSameEntry) {
				t.Fatalf("the corrupt block %x was read as %v, with the error %v", columns, got, err)
			}
		}
		_, _ = decodeBlock(1, getCompressor().EncodeAll(record, nil), getCompressor().EncodeAll(payload, nil)) // valid frames of any content must not panic
	})
}

// FuzzPostings checks that a posting keeps its offset, and that a corrupt one stays within its bucket.
func FuzzPostings(f *testing.F) {
	f.Add(uint32(1023), "\xff\x00")
	f.Fuzz(func(t *testing.T, seq uint32, corrupt string) {
		if got := decodePosting(string(appendPosting(nil, int64(seq)))); got != int64(seq)%bucketSize {
			t.Errorf("the posting of %d has the offset %d", seq, got)
		}
		if got := decodePosting(corrupt + "00"); got < 0 || got >= bucketSize {
			t.Errorf("%q has the offset %d, expected 0 to %d", corrupt, got, bucketSize-1)
		}
	})
}
