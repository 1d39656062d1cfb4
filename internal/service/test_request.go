package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	defaultTestType = "recapito.test"
	defaultTestData = `{"message":"This is a test."}`
)

// TestEvent is the content of a test request. Data defaults to the type's example in the catalog.
type TestEvent struct {
	Type string
	Data strictjson.Raw
}

// SendTest sends one signed request to the endpoint synchronously, and stores nothing.
// An endpoint failure is reported in the Attempt, not as an error.
func (s *Service) SendTest(ctx context.Context, principal auth.Principal, tenant, id string, test TestEvent) (webhook.Attempt, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return webhook.Attempt{}, err
	}
	event, err := s.newTestEvent(ctx, test)
	if err != nil {
		return webhook.Attempt{}, err
	}
	stored, err := s.store.GetSubscription(ctx, tenant, id)
	if err != nil {
		return webhook.Attempt{}, err
	}
	return s.config.Tester.Test(ctx, stored.Subscription, event), nil
}

func (s *Service) newTestEvent(ctx context.Context, test TestEvent) (*webhook.Event, error) {
	event := &webhook.Event{
		ID: webhook.NewID(), Type: cmp.Or(test.Type, defaultTestType), Timestamp: webhook.FormatTimestamp(nowUTC()), Data: test.Data.Bytes(),
	}
	if event.Data == nil {
		entries, err := s.catalog.get(ctx)
		if err != nil {
			return nil, err
		}
		event.Data = []byte(defaultTestData)
		if entry := entries[event.Type]; entry != nil && entry.Example != nil {
			event.Data = entry.Example
		}
	}
	return event, s.checkContent(event.Type, event.Data)
}
