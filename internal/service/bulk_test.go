package service

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestPartlyAppliedBulkBatchHasAuditEntry(t *testing.T) {
	t.Parallel()
	keys, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	db, err := store.Open(t.Context(), store.Config{URL: redistest.Start(t).URL, Keyring: keys})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	s, throttled := New(Config{Store: db}), apperr.New(apperr.Throttled, "over_limit", "the backlog is too large")
	for _, appliedCount := range []int{0, 7} {
		progress, err := s.runBulkBatch(t.Context(), auth.Principal{Role: auth.Admin}, bulkBatch{action: "subscription.replayed", tenant: "acme"},
			func(context.Context, time.Time) (webhook.Progress, error) {
				return webhook.Progress{Count: appliedCount}, throttled
			})
		if !errors.Is(err, throttled) || progress.Count != appliedCount {
			t.Errorf("count = %d, error = %v; expected %d and the rejection", progress.Count, err, appliedCount)
		}
	}
	page, err := db.ListAuditEntries(t.Context(), audit.Filter{}, webhook.Paging{Limit: 10})
	if err != nil || len(page.Items) != 1 || page.Items[0].Details["count"] != 7.0 {
		t.Errorf("entries = %+v, error = %v; expected one entry with the count 7", page.Items, err)
	}
}
