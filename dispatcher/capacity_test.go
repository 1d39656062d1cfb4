package dispatcher

import "testing"

func TestPerSubscriptionLimitDecreasesWithFreeCapacity(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		attempts, bytes int64
		share           int
		percentFree     int
	}{
		{0, 0, 1024, 100},
		{MaxAttemptsInFlight / 2, 0, 64, 50},
		{1, maxBytesInFlight / 5 * 4, 8, 20},
		{MaxAttemptsInFlight - 1, 0, 8, 0},
		{MaxAttemptsInFlight, 0, 0, 0},
	} {
		node := capacity{attemptLimit: MaxAttemptsInFlight}
		node.attempts.Store(c.attempts)
		node.bytes.Store(c.bytes)
		if options := node.computeFree(); options.Share != c.share || options.PercentFree != c.percentFree || (options.Slots > 0) != (c.share > 0) {
			t.Errorf("with %d attempts and %d bytes in flight: got %+v", c.attempts, c.bytes, options)
		}
	}
}
