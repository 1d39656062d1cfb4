package tick

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopsWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startedAt = time.Now()
		time.Sleep(930 * time.Millisecond)
		fast, slow := After(100*time.Millisecond), After(time.Second)
		if fastAt, slowAt := <-fast, <-slow; !fastAt.Equal(slowAt) || slowAt.Sub(startedAt) != time.Second {
			t.Errorf("the loops woke after %v and %v; expected 1s", fastAt.Sub(startedAt), slowAt.Sub(startedAt))
		}
		if delay := ComputeDelay(time.Second); delay != time.Second {
			t.Errorf("the delay at a tick is %v; expected 1s", delay)
		}
	})
}
