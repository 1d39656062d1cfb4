package store

// A call of this size blocks Redis for about 5 ms. Only a single large or widely fanned-out event exceeds it by much.
const (
	recordsPerCall = 500
	bytesPerCall   = 2 << 20

	// Approximate sizes in Redis' memory.
	bytesPerRecord       = 400
	bytesPerTenant       = 1000
	bytesPerSubscription = 2000
)

// batchSize is the amount of data that a call writes.
type batchSize struct{ records, bytes int }

func (b *batchSize) add(other batchSize) {
	b.records, b.bytes = b.records+other.records, b.bytes+other.bytes
}
func (b *batchSize) isFull() bool        { return b.records >= recordsPerCall || b.bytes >= bytesPerCall }
func (b *batchSize) estimateMemory() int { return b.bytes + b.records*bytesPerRecord }

// balanceBatchSize returns how many of the queued items the next call takes, given the size of the previous call.
// Publishers and attempts send their next item only after a reply. Without balancing, calls alternate between large
// and small, and the node and Redis work in turn instead of in parallel.
func balanceBatchSize(previous, queued int) int {
	const minSplitSize = 16
	return min(queued, max(minSplitSize, (previous+queued+1)/2))
}
