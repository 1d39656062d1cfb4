package archive

import (
	"slices"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/archivetest"
)

func TestViewsListEveryEventAndDelivery(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	a, err := Open(ctx, archivetest.NewURL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	const generatedID = "0198c0de00007000800000000000abcd"
	newDelivery := func(name string, status webhook.DeliveryStatus, attemptCount int) Delivery {
		return Delivery{SubscriptionUID: "uid-" + name, SubscriptionID: name, Status: status, StatusAt: 1000, AttemptCount: attemptCount}
	}
	events := []Event{
		{Entry: Entry{Seq: 1, Payload: []byte("1")}, ID: generatedID, AcceptedAt: 1000, Deliveries: []Delivery{
			newDelivery("a", webhook.Delivered, 1), newDelivery("b", webhook.Delivered, 1), newDelivery("c", webhook.Delivered, 2),
		}},
		{Entry: Entry{Seq: 2, Payload: []byte("2")}, ID: "order-2", AcceptedAt: 1000, Deliveries: []Delivery{newDelivery("a", webhook.Dead, 1)}},
	}
	writer, err := a.NewWriter(ctx, 0, "token")
	if err == nil {
		err = writer.Save(ctx, 0, []TenantEvents{{ID: NewTenantID(1, 0), Name: "acme", Events: events}})
	}
	if err != nil {
		t.Fatal(err)
	}

	for query, expected := range map[string][]string{
		"SELECT tenant || ' ' || id FROM event_history ORDER BY seq": {"acme " + generatedID, "acme order-2"},
		"SELECT id || ' ' || subscription_id || ' ' || status || ' ' || status_at || ' ' || attempt_count FROM delivery_history ORDER BY id": {
			generatedID + "-uid-a a delivered 1000 1", generatedID + "-uid-b b delivered 1000 1", generatedID + "-uid-c c delivered 1000 2",
			"order-2-uid-a a dead 1000 1",
		},
	} {
		if actual, err := queryValues[string](ctx, a.reader, query); !slices.Equal(actual, expected) {
			t.Errorf("%s returned %q, %v; expected %q", query, actual, err, expected)
		}
	}
}
