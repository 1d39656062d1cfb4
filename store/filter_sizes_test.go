package store

import (
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

func TestTenantFiltersShareASizeLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	large := webhook.Settings{Filter: strings.Repeat("1+1<-1||", 250) + "true"}
	setFilter := func(id, filter string) error {
		_, err := f.UpdateSubscription(t.Context(), "acme", id, func(sub *webhook.Subscription) error {
			sub.Filter = filter
			return nil
		})
		return err
	}
	withLarge := func(sub *webhook.Subscription) { sub.Filter = large.Filter }
	for i := range maxFilterSizes / large.FilterSize() {
		f.subscribe("acme", strconv.Itoa(i), withLarge)
	}

	_, err := f.CreateSubscription(t.Context(), &webhook.Subscription{ID: "late", Tenant: "acme", Settings: large})
	f.expectErrorCode(err, "filters_too_large")
	f.subscribe("acme", "late")
	f.subscribe("other", "late", withLarge)
	f.expectErrorCode(setFilter("late", large.Filter), "filters_too_large")
	expectEqual(t, "the filter after a rejected edit", must(f.GetSubscription(t.Context(), "acme", "late")).Filter, "")
	f.expectNoError(setFilter("0", large.Filter)) // an edit that adds nothing

	backup := f.export(ExportOptions{})
	f.expectNoError(f.DeleteSubscription(t.Context(), "acme", "0"))
	f.expectNoError(setFilter("late", large.Filter))
	f.expectNoError(setFilter("1", ""))
	f.expectNoError(setFilter("1", large.Filter))
	f.subscribe("acme", "last")
	err = setFilter("last", large.Filter)
	f.expectErrorCode(err, "filters_too_large")
	expectEqual(t, "it gives the size", strings.Contains(err.Error(), "size "+strconv.Itoa(large.FilterSize())), true)

	expectEqual(t, "restored beyond the limit", must(f.Import(t.Context(), strings.NewReader(backup), ImportOptions{RestoreDeleted: true})).Subscriptions, 1)
	f.expectNoError(setFilter("0", large.Filter))
}
