package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

const maxDelayDays = 90

// Publish stores one event and its deliveries.
func (s *Service) Publish(ctx context.Context, principal auth.Principal, tenant string, event webhook.PublishRequest) (webhook.Receipt, error) {
	receipts, err := s.publish(ctx, principal, tenant, []webhook.PublishRequest{event}, func(_ int, err error) error { return err })
	if err != nil {
		return webhook.Receipt{}, err
	}
	return receipts[0], nil
}

// PublishBatch stores events in order. If any event is invalid, none is stored.
// With any other error, the receipts are those of the events stored before it.
func (s *Service) PublishBatch(ctx context.Context, principal auth.Principal, tenant string, events []webhook.PublishRequest) ([]webhook.Receipt, error) {
	return s.publish(ctx, principal, tenant, events, wrapIndexError)
}

func (s *Service) publish(ctx context.Context, principal auth.Principal, tenant string, events []webhook.PublishRequest, wrapError func(index int, err error) error) (receipts []webhook.Receipt, err error) {
	defer func() { s.reportPublish(receipts, err) }()
	if err := principal.Authorize(auth.PublishEvents, tenant); err != nil {
		return nil, err
	}
	if err := checkBatchLength(len(events)); err != nil {
		return nil, err
	}
	schemas, err := s.loadCatalog(ctx, len(events), func(i int) string { return events[i].Type })
	if err != nil {
		return nil, err
	}
	acceptedAt := nowUTC()
	for i := range events {
		if err := s.checkEvent(&events[i], acceptedAt, schemas); err != nil {
			return nil, wrapError(i, err)
		}
	}
	receipts, err = s.store.Publish(ctx, tenant, s.buildPublications(ctx, events, acceptedAt))
	if apperr.HasKind(err, apperr.Conflict) {
		return receipts, wrapError(len(receipts), err)
	}
	return receipts, err
}

func (s *Service) checkEvent(event *webhook.PublishRequest, acceptedAt time.Time, schemas catalog) error {
	if err := cmp.Or(s.checkContent(event.Type, event.Data.Bytes()), checkEventIdentity(event), checkEventLabels(event), checkEventTimes(event, acceptedAt)); err != nil {
		return err
	}
	return cmp.Or(s.checkInCatalog(schemas, "type", event.Type), schemas.validateData(event.Type, event.Data.Bytes()))
}

func (s *Service) checkContent(eventType string, data []byte) error {
	switch {
	case eventType == "":
		return apperr.InvalidField("type", "is required: set it to an event type, such as order.paid")
	case data == nil:
		return apperr.InvalidField("data", "is required; it may be any JSON value, such as {}")
	case len(data) > s.config.MaxPayload:
		appErr := apperr.InvalidField("data", "is %d bytes, over the limit of %d that --max-payload sets", len(data), s.config.MaxPayload)
		appErr.Kind, appErr.Code = apperr.TooLarge, "payload_too_large"
		return appErr
	}
	return webhook.CheckEventType("type", eventType)
}

func checkEventIdentity(e *webhook.PublishRequest) error {
	if e.ID != "" && e.IdempotencyKey != "" && e.ID != e.IdempotencyKey {
		return apperr.InvalidField("id", "is an idempotency key itself; send either it or an Idempotency-Key, not both")
	}
	return cmp.Or(checkIfSet(webhook.CheckName, "id", e.ID), checkIfSet(checkLabel, "idempotency_key", e.IdempotencyKey))
}

func checkEventLabels(e *webhook.PublishRequest) error {
	return cmp.Or(checkTags(e.Tags), checkIfSet(checkLabel, "ordering_key", e.OrderingKey))
}

func checkTags(tags []string) error {
	if len(tags) > webhook.MaxTags {
		return apperr.InvalidField("tags", "must contain at most %d tags", webhook.MaxTags)
	}
	for i, tag := range tags {
		if checkLabel("", tag) != nil {
			return checkLabel(fmt.Sprintf("tags[%d]", i), tag)
		}
	}
	return nil
}

func checkEventTimes(e *webhook.PublishRequest, acceptedAt time.Time) error {
	switch year := e.Timestamp.UTC().Year(); {
	case year < 0 || year > 9999:
		return apperr.InvalidField("timestamp", "must fall in the years 0000 to 9999 in UTC")
	case e.DeliverAt.IsZero():
		return nil
	case e.OrderingKey != "":
		return apperr.InvalidField("deliver_at", "cannot be combined with ordering_key, because it would delay later events with that key; omit one of them")
	case e.DeliverAt.Unix() < 0 || e.DeliverAt.After(acceptedAt.AddDate(0, 0, maxDelayDays)):
		return apperr.InvalidField("deliver_at", "must be at most %d days ahead, and not before 1970", maxDelayDays)
	}
	return nil
}

// buildPublications converts events, generating the ids and timestamps that they omit.
func (s *Service) buildPublications(ctx context.Context, events []webhook.PublishRequest, acceptedAt time.Time) []*webhook.Publication {
	var traceParent string
	if s.config.TraceParent != nil {
		traceParent = s.config.TraceParent(ctx)
	}
	timestamp := webhook.FormatTimestamp(acceptedAt)
	backingArray := make([]webhook.Publication, len(events))
	publications := make([]*webhook.Publication, len(events))
	for i := range events {
		event, publication := &events[i], &backingArray[i]
		publication.Event = webhook.Event{
			ID: event.ID, Type: event.Type, Data: event.Data.Bytes(), Timestamp: timestamp, TraceParent: traceParent,
			Tags: removeDuplicates(event.Tags), OrderingKey: event.OrderingKey, DeliverAt: event.DeliverAt.UTC(),
		}
		publication.RequiresTenant, publication.IgnoresPublishRate = event.RequiresTenant, event.IgnoresPublishRate
		if publication.HasCallerID = event.ID != ""; !publication.HasCallerID {
			publication.ID, publication.IdempotencyKey = webhook.NewID(), event.IdempotencyKey
		}
		if !event.Timestamp.IsZero() {
			publication.Timestamp = webhook.FormatTimestamp(event.Timestamp)
		}
		publications[i] = publication
	}
	return publications
}

// removeDuplicates keeps the first occurrence of each item, in order.
func removeDuplicates(items []string) (unique []string) {
	for _, item := range items {
		if !slices.Contains(unique, item) {
			unique = append(unique, item)
		}
	}
	return unique
}

// wrapIndexError prefixes the Field and Detail of an *apperr.Error with events[index].
func wrapIndexError(index int, err error) error {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok {
		return err
	}
	wrapped, prefix := *appErr, fmt.Sprintf("events[%d]", index)
	wrapped.Field, wrapped.Detail = prefix, prefix+": "+appErr.Detail
	if appErr.Field != "" {
		wrapped.Field += "." + appErr.Field
	}
	return &wrapped
}
