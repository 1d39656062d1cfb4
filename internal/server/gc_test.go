package server

import "testing"

func TestHeadroomIsBounded(t *testing.T) {
	t.Parallel()
	for live := uint64(1 << 20); live < 64<<30; live += live / 3 {
		base := max(live, minHeap)
		busy, idle := base*uint64(computeGCPercent(live, true))/100, base*uint64(computeGCPercent(live, false))/100
		if busy < busyHeadroom*9/10 || busy > max(busyHeadroom, live/2) {
			t.Errorf("with %d MiB live, a busy service accumulates %d MiB of garbage", live>>20, busy>>20)
		}
		if idle > base {
			t.Errorf("with %d MiB live, an idle service accumulates %d MiB of garbage", live>>20, idle>>20)
		}
	}
}
