package source

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

func addMessages(list *PendingList[int], tenant string, firstHandle, count int) {
	for handle := firstHandle; handle < firstHandle+count; handle++ {
		list.Add(Message{Body: fmt.Appendf(nil, `{"tenant": %q, "type": "a", "data": 1}`, tenant)}, handle)
	}
}

// completeBatch gives each message of the next batch the same outcome.
func completeBatch(list *PendingList[int], now time.Time, outcome Outcome) (doneHandles []int) {
	return list.CompleteBatch(now, slices.Repeat([]Outcome{outcome}, len(list.SelectBatch(now))))
}

func TestPendingListRetriesATenantInOrderWithoutDelayingOthers(t *testing.T) {
	const throttledCount = 3 * webhook.MaxBatchEvents
	var list PendingList[int]
	now := time.Now()
	addMessages(&list, "throttled", 0, throttledCount)
	completeBatch(&list, now, Deferred)
	if wait := list.ComputeWait(now, time.Minute); wait != tenantRetryDelay {
		t.Errorf("the wait is %s, expected %s", wait, tenantRetryDelay)
	}
	addMessages(&list, "other", -1, 1)
	if handles := completeBatch(&list, now, Done); !slices.Equal(handles, []int{-1}) {
		t.Errorf("before the retry, the batch has the handles %v, expected only -1", handles)
	}

	now = now.Add(tenantRetryDelay)
	addMessages(&list, "other", -2, 1)
	handles := completeBatch(&list, now, Done)
	if last := handles[len(handles)-1]; last != -2 {
		t.Fatalf("the retry's last handle is %d, expected -2", last)
	}
	handles = handles[:len(handles)-1]
	for range throttledCount / maxRetriedEvents {
		handles = append(handles, completeBatch(&list, now, Done)...)
	}
	if len(handles) != throttledCount || !slices.IsSorted(handles) {
		t.Errorf("got the handles %v, expected %d in order", handles, throttledCount)
	}
	if list.Len() != 0 || list.ByteCount() != 0 || len(list.retryAt) != 0 {
		t.Errorf("%d messages, %d bytes and %d tenants remain, expected none", list.Len(), list.ByteCount(), len(list.retryAt))
	}
}

func TestPendingListDoesNotDelayTheTenantOfAnUnretainedMessage(t *testing.T) {
	var list PendingList[int]
	now := time.Now()
	addMessages(&list, "acme", 0, 1)
	completeBatch(&list, now, Unretained)
	addMessages(&list, "acme", 1, 1)
	if handles := completeBatch(&list, now, Done); !slices.Equal(handles, []int{1}) {
		t.Errorf("the batch has the handles %v, expected only 1", handles)
	}
}

func TestPendingListLimitsTheBytesOfABatch(t *testing.T) {
	var list PendingList[int]
	body := make([]byte, webhook.MaxBatchBytes/2)
	for handle := range 3 {
		list.Add(Message{Body: body}, handle)
	}
	if count := len(list.SelectBatch(time.Now())); count != 2 {
		t.Errorf("the batch has %d messages, expected 2", count)
	}
}
