package record

import "math/bits"

const (
	// BatchedDeliveriesPerCall bounds the batched deliveries that one script call claims, records or revokes.
	// A call may exceed it by one batch.
	BatchedDeliveriesPerCall = 500
	// EnvelopeBytes is what the scripts add to the size of an event's data to estimate its size in a batch.
	EnvelopeBytes = 128

	// A batch's lease is a token, a subscription UID and the seq of each delivery.
	leasePrefixSize = LeaseSize - SeqSize
	// batchResultMarker is the first byte of a BatchResult. A Result starts with a token, which is text.
	batchResultMarker = 0
	batchLeaseLength  = 2
)

// SplitBatchLease returns what the lease of each delivery in a batch would be if it were claimed alone.
func SplitBatchLease(lease string) []string {
	leases := make([]string, 0, (len(lease)-leasePrefixSize)/SeqSize)
	for seqs := lease[leasePrefixSize:]; seqs != ""; seqs = seqs[SeqSize:] {
		leases = append(leases, lease[:leasePrefixSize]+seqs[:SeqSize])
	}
	return leases
}

// ComputeSplitLevel returns the split level after a request with eventCount events has failed. Level n limits a
// delivery to batches of 2^(n-1) events, and level 0 means no limit. The limit is the largest power of two below
// eventCount, or 1.
func ComputeSplitLevel(eventCount int) int { return max(bits.Len(uint(eventCount-1)), 1) }

// BatchResult is the result of one batched request, for script.ProcessBatch.
type BatchResult struct {
	Lease        string
	SplitLevel   int  // for the deliveries that stay pending; 0 keeps their level
	IsSplit      bool // the failure does not count toward their retry limit
	ReducedBytes int  // a temporary byte limit for the subscription's batches, or 0
}

func (r *BatchResult) fields(c *codec) {
	c.byte("marker", new(byte(batchResultMarker)))
	c.text("lease", batchLeaseLength, &r.Lease)
	c.int("splitLevel", 1, &r.SplitLevel)
	c.bool("isSplit", &r.IsSplit)
	c.int("reducedBytes", 4, &r.ReducedBytes)
	c.rest("results", new(string)) // AppendBatchMember appends them in place
}

// Encode returns the start of the script argument. Call AppendBatchMember for each delivery in the order of the lease.
func (r *BatchResult) Encode(capacity int) []byte {
	c := newEncodingCodec(16 + len(r.Lease) + capacity)
	r.fields(&c)
	return c.encoder
}

// AppendBatchMember appends an encoded Result to an encoded BatchResult.
func AppendBatchMember(batch, result []byte) []byte {
	return append(Encoder(batch).Uint(4, int64(len(result))), result...)
}

// CountBatchedDeliveries returns the number of deliveries in an encoded BatchResult, or 0 for an encoded Result.
func CountBatchedDeliveries(encoded []byte) int {
	if encoded[0] != batchResultMarker {
		return 0
	}
	length := Decoder(encoded[1 : 1+batchLeaseLength])
	return (int(length.Uint(batchLeaseLength)) - leasePrefixSize) / SeqSize
}
