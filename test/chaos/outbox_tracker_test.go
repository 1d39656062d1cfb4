package main

import "testing"

func TestOutboxTrackerReportsEachViolation(t *testing.T) {
	t.Parallel()
	const sameKeyIndex = outboxWriterCount * keysPerWriter
	tracker := newOutboxTracker()
	tracker.recordArrival("a", formatOutboxData(sameKeyIndex))
	tracker.recordArrival("a", formatOutboxData(sameKeyIndex))
	tracker.recordArrival("b", formatOutboxData(0))
	tracker.recordArrival("c", formatOutboxData(0))
	tracker.recordArrival("d", formatOutboxData(1))
	tracker.recordArrival("e", `{"index":3,"total":1.1}`)
	expected := outboxReport{committed: 3, lost: 1, publishedTwice: 1, uncommitted: 1, altered: 1, outOfOrder: 1}
	if got := tracker.buildReport([]int{0, 2, sameKeyIndex}); got != expected || got.isCorrect() {
		t.Errorf("got %v; expected %v", got, expected)
	}
}
