package tick

import (
	"context"
	"time"
)

// Sleep waits for delay, which it does not align, and returns false if ctx is done first.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}
