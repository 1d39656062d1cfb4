package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/recapito/recapito/internal/tick"
)

const (
	// busyHeadroom is the garbage that may accumulate between collections under load. By default it equals the live
	// heap, so a service with 10 MB live that allocates 300 MB a second would collect 30 times a second.
	busyHeadroom = 64 << 20
	// minHeap is the runtime's smallest heap goal at GOGC=100. It scales with GOGC too.
	minHeap = 4 << 20
	// busyRate is the allocation rate, in bytes a second, from which the service counts as busy.
	busyRate = 4 << 20
	// idleTimeout is how long the rate must stay below busyRate before the headroom is returned to the system.
	idleTimeout = 5 * time.Second
)

// computeGCPercent returns the GOGC for a live heap of that many bytes.
// Under load: 1600 at 4 MiB, 200 at 32 MiB, 100 at 64 MiB, and 50 from 128 MiB up.
func computeGCPercent(live uint64, busy bool) int {
	percent := max(50, int(100*busyHeadroom/max(live, minHeap)))
	if !busy {
		return min(percent, 100)
	}
	return percent
}

// PaceGC adjusts GOGC until ctx is done. It does nothing if GOGC is set, and never changes GOMEMLIMIT.
// The benchmark scenarios 1kb and 1mib show its effect on CPU time and on peak memory.
func PaceGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	select {
	case <-ctx.Done():
		return
	case <-tick.After(time.Second):
	}
	// Initialization allocates more than busyRate, but its garbage is not a sign of load.
	debug.FreeOSMemory()
	metrics.Read(samples)
	// A percentage chosen for a small heap is too high for a large one, so it is recomputed after every collection.
	collected := watchNextCollection()
	var (
		allocatedAtTick = samples[0].Value.Uint64()
		busyAt          time.Time
		wasBusy         bool
		current         = 100
	)
	for {
		ticked := false
		select {
		case <-ctx.Done():
			return
		case <-collected:
			collected = watchNextCollection()
		case <-tick.After(time.Second):
			ticked = true
		}
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()
		if allocated-allocatedAtTick > busyRate {
			busyAt = time.Now()
		}
		if ticked {
			allocatedAtTick = allocated
		}
		busy := time.Since(busyAt) < idleTimeout
		// SetGCPercent stops the world, so changes under 10% are skipped.
		if percent := computeGCPercent(live, busy); percent < current*9/10 || percent > current*11/10 {
			debug.SetGCPercent(percent)
			current = percent
		}
		if wasBusy && !busy {
			runtime.GC() // A sync.Pool releases its buffers only at the second collection.
			debug.FreeOSMemory()
		}
		wasBusy = busy
	}
}

// watchNextCollection returns a channel that is closed after the next garbage collection.
func watchNextCollection() <-chan struct{} {
	done := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, done)
	return done
}
