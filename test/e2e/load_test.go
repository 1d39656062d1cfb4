package e2e

import (
	"fmt"
	"testing"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// backgroundLoad publishes to the tenant acme while a test injects faults. Failed requests are not retried.
type backgroundLoad struct {
	t           *testing.T
	trackers    []*loadtest.Tracker // one per stream
	stopStreams func()
}

func startLoad(t *testing.T, node *testbed.Node) *backgroundLoad {
	const streamCount, eventsPerSecond = 4, 25 // a low rate leaves CPU for parallel tests
	l := &backgroundLoad{t: t}
	var streams []*loadtest.Stream
	for stream := range streamCount {
		tracker := loadtest.NewTracker(loadtest.TrackerOptions{})
		l.trackers = append(l.trackers, tracker)
		streams = append(streams, &loadtest.Stream{
			Tenant: "acme", Nodes: []testbed.Client{node.Client}, Tracker: tracker, Rate: eventsPerSecond,
			AppendEvent: func(dst []byte, index int) []byte {
				return fmt.Appendf(dst, `{"id":%[1]q,"type":"order.paid","data":%[1]q}`, formatLoadEventID(stream, index))
			},
		})
	}
	l.stopStreams = loadtest.StartStreams(t, streams)
	return l
}

func formatLoadEventID(stream, index int) string { return fmt.Sprint("load-", stream, "-", index) }

func (l *backgroundLoad) getCounts() loadtest.Counts { return loadtest.SumCounts(l.trackers...) }

// waitForMore waits until the counts of accepted and failed requests have grown by these amounts.
func (l *backgroundLoad) waitForMore(accepted, failed int) {
	l.t.Helper()
	before := l.getCounts()
	testbed.WaitUntil(l.t, func() error {
		now := l.getCounts()
		newAccepted, newFailed := now.Accepted-before.Accepted, now.FailedPublishes-before.FailedPublishes
		if newAccepted < accepted || newFailed < failed {
			return fmt.Errorf("%d more requests were accepted and %d failed, expected %d and %d", newAccepted, newFailed, accepted, failed)
		}
		return nil
	})
}

// stop returns the ids of the accepted events.
func (l *backgroundLoad) stop() (ids []string) {
	l.t.Helper()
	l.stopStreams()
	for stream, tracker := range l.trackers {
		for _, index := range tracker.ListAccepted() {
			ids = append(ids, formatLoadEventID(stream, index))
		}
	}
	return ids
}
