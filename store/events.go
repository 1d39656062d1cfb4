package store

import (
	"context"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

func (s *Store) findEvent(ctx context.Context, tenant, id string) (*record.Event, *eventRange, error) {
	scanned, err := s.scanEvents(ctx, tenant, scanQuery{id: id, count: 1, withData: true})
	if err != nil {
		return nil, nil, err
	}
	if id == "" || len(scanned.events) == 0 {
		return nil, nil, scriptErrors["event_not_found"]
	}
	return scanned.events[0], scanned, nil
}

// GetEvent returns an event with its data, and its deliveries.
func (s *Store) GetEvent(ctx context.Context, tenant, id string) (*webhook.Event, []webhook.Delivery, error) {
	event, scanned, err := s.findEvent(ctx, tenant, id)
	if err != nil {
		return nil, nil, err
	}
	found, err := s.readDeliveries(ctx, scanned.refs(), false)
	deliveries := make([]webhook.Delivery, 0, len(found))
	for _, d := range found {
		if d != nil {
			deliveries = append(deliveries, d.Delivery)
		}
	}
	return &event.Event, deliveries, err
}
