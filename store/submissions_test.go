package store

import (
	"context"
	"strconv"
	"testing"
	"time"
)

func TestSubmissionLockIsExclusive(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := must(f.LockSubmission(t.Context(), "id"))
	ctx, cancel := context.WithTimeout(t.Context(), 3*submissionPollInterval)
	defer cancel()
	if _, err := f.LockSubmission(ctx, "id"); err == nil {
		t.Fatal("a lock that is held was acquired again")
	}
	f.expectNoError(first.Finish(t.Context(), "owner", "done", time.Minute))
	second := must(f.LockSubmission(t.Context(), "id"))
	expectEqual(t, "outcome", second.Outcome, "done")
	f.expectNoError(second.Finish(t.Context(), "owner", "", time.Minute))
	expectEqual(t, "outcome after a repeat", must(f.GetSubmissionOutcome(t.Context(), "id")), "done")
}

func TestSubmissionOutcomesAreBoundedPerOwner(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	record := func(owner, id string) {
		f.expectNoError(must(f.LockSubmission(t.Context(), id)).Finish(t.Context(), owner, "done", time.Minute))
	}
	record("other", "other")
	for i := range 101 {
		record("owner", strconv.Itoa(i))
	}
	for id, expected := range map[string]string{"0": "", "1": "done", "other": "done"} {
		expectEqual(t, "outcome of "+id, must(f.GetSubmissionOutcome(t.Context(), id)), expected)
	}
}
