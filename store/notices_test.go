package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/webhook"
)

// listNotices sweeps, and returns each notice as its type and count.
func (f *fixture) listNotices() (notices []string) {
	f.sweep(longRetention)
	for _, notice := range must(f.ReadNotices(f.t.Context(), "", 100, 0)).Items {
		var data struct {
			Count int `json:"count"`
		}
		f.expectNoError(json.Unmarshal(notice.Data, &data))
		notices = append(notices, fmt.Sprint(notice.Type, " ", data.Count))
		expectEqual(f.t, "the notice at its cursor", must(f.ReadNotices(f.t.Context(), notice.Cursor, 1, 0)).Items[0].ID, notice.ID)
	}
	return notices
}

func TestDeadLetterNoticeOmitsRedrivenDeadLetters(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", 3)
	f.drain(Exhausted)
	expectEqual(t, "redriven", f.redriveAll(webhook.DeadLetterFilter{}), 3)
	expectEqualLists(t, "notices after a full redrive", f.listNotices(), nil)

	f.drain(Exhausted)
	deadLetters := f.listDeadLetters(webhook.DeadLetterFilter{})
	f.expectNoError(f.RedriveDeadLetter(t.Context(), "acme", deadLetters[0].ID))
	f.expectNoError(f.DiscardDeadLetter(t.Context(), "acme", deadLetters[1].ID))
	expectEqualLists(t, "notices with one dead letter left", f.listNotices(), []string{"subscription.dead_letters 1"})

	// The next notice is due in a minute, so its schedule shows whether it will be sent.
	countSchedules := func() (keyCount int) {
		for _, key := range f.listPersistentKeys() {
			if strings.HasSuffix(key, "dead-letter-notices") {
				keyCount++
			}
		}
		return keyCount
	}
	f.waitForNextMillisecond()
	f.drain(Exhausted)
	f.expectNoError(f.RedriveDeadLetter(t.Context(), "acme", deadLetters[2].ID))
	expectEqual(t, "scheduled notices after a redrive of the reported dead letter", countSchedules(), 1)
	f.expectNoError(f.RedriveDeadLetter(t.Context(), "acme", deadLetters[0].ID))
	expectEqual(t, "scheduled notices after a redrive of the unreported one", countSchedules(), 0)
}

func TestFirstSuccessAfterResumeSendsRecoveredNotice(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", 1)
	f.recordResults(RetryDecision{Outcome: Retry, FailureKind: Gone}, f.claim(defaultClaimOptions)...)
	must(f.ResumeSubscription(t.Context(), "acme", "a"))
	f.redriveAll(webhook.DeadLetterFilter{})
	f.drain(Delivered)

	f.publishMany("acme", 1) // an ordinary failure and a success are no second recovery
	f.drain(Exhausted)
	f.redriveAll(webhook.DeadLetterFilter{})
	f.drain(Delivered)
	expectEqualLists(t, "notices", f.listNotices(), []string{"subscription.disabled 0", "subscription.recovered 0"})
}
