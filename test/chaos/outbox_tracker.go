package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
)

const outboxDataFormat = `{"index": %d,"total":1.10}`

func formatOutboxData(index int) string { return fmt.Sprintf(outboxDataFormat, index) }

// getOutboxKey is congruent to index modulo outboxWriterCount, so a key has one writer.
func getOutboxKey(index int) int { return index % (outboxWriterCount * keysPerWriter) }

// isRolledBack is true for a tenth of each writer's transactions.
func isRolledBack(index int) bool { return index/outboxWriterCount%10 == 9 }

// outboxReport is the outcome of the outbox scenario.
type outboxReport struct {
	faults, transactions, committed                               int
	lost, publishedTwice, uncommitted, altered, outOfOrder, stuck int
	elapsed                                                       time.Duration
}

func (r outboxReport) isCorrect() bool {
	return r.committed > 0 && r.lost+r.publishedTwice+r.uncommitted+r.altered+r.outOfOrder+r.stuck == 0
}

func (r outboxReport) String() string {
	return fmt.Sprintf("outbox: %d faults, %d transactions, %d committed; %d lost, %d published twice, %d published but not committed, %d altered, %d out of order, %d stuck; %v",
		r.faults, r.transactions, r.committed, r.lost, r.publishedTwice, r.uncommitted, r.altered, r.outOfOrder, r.stuck, r.elapsed.Round(time.Second))
}

// outboxTracker records arrivals. The rows have no id, so a row that is published twice arrives with two event ids,
// while a repeated delivery has the same one.
type outboxTracker struct {
	mutex          sync.Mutex
	eventIDByIndex map[int]string
	lastIndexByKey map[int]int
	violations     outboxReport
}

func newOutboxTracker() *outboxTracker {
	return &outboxTracker{eventIDByIndex: map[int]string{}, lastIndexByKey: map[int]int{}}
}

func (t *outboxTracker) classifyRequest(request *http.Request, body []byte) loadtest.Outcome {
	var envelope struct{ Data json.RawMessage }
	_ = json.Unmarshal(body, &envelope) // An empty Data is recorded as altered.
	t.recordArrival(request.Header.Get("X-Webhook-Id"), string(envelope.Data))
	return loadtest.Outcome{Action: loadtest.Accept}
}

func (t *outboxTracker) recordArrival(eventID, data string) {
	var index int
	_, err := fmt.Sscanf(data, outboxDataFormat, &index)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	firstEventID, hasArrived := t.eventIDByIndex[index]
	switch key := getOutboxKey(index); {
	case err != nil || data != formatOutboxData(index):
		t.violations.altered++
	case hasArrived && firstEventID != eventID:
		t.violations.publishedTwice++
	case !hasArrived:
		if index < t.lastIndexByKey[key] {
			t.violations.outOfOrder++
		}
		t.eventIDByIndex[index], t.lastIndexByKey[key] = eventID, index
	}
}

func (t *outboxTracker) countArrived() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.eventIDByIndex)
}

func (t *outboxTracker) buildReport(committedIndexes []int) outboxReport {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	result := t.violations
	for _, index := range committedIndexes {
		if _, hasArrived := t.eventIDByIndex[index]; !hasArrived {
			result.lost++
		}
	}
	result.committed = len(committedIndexes)
	result.uncommitted = len(t.eventIDByIndex) - (result.committed - result.lost)
	return result
}
