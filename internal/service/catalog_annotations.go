package service

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// EventTypeAnnotations holds the attributes of an event type that only the Svix-compatible API sets.
// None of them affects publishing.
type EventTypeAnnotations struct {
	Archived   bool                      `json:"archived,omitzero"` // omitted from ListEventTypes
	Deprecated bool                      `json:"deprecated,omitzero"`
	Group      string                    `json:"group,omitempty"`
	Schemas    map[string]jsontext.Value `json:"schemas,omitzero"` // by version; not enforced
	CreatedAt  time.Time                 `json:"created_at,omitzero"`
}

// AnnotatedEventType is an entry of the catalog as it is stored.
type AnnotatedEventType struct {
	EventType
	Annotations EventTypeAnnotations `json:"annotations,omitzero"`
}

// ListAnnotatedEventTypes returns the whole cached catalog, archived types included, in no order.
func (s *Service) ListAnnotatedEventTypes(ctx context.Context, principal auth.Principal) ([]AnnotatedEventType, error) {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return nil, err
	}
	cached, err := s.catalog.get(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]AnnotatedEventType, 0, len(cached))
	for name, item := range cached {
		entry, err := document.Decode[AnnotatedEventType](store.Document{Collection: catalogCollection, ID: name, Body: item.documentBody})
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// GetAnnotatedEventType returns one entry of the catalog with its annotations.
func (s *Service) GetAnnotatedEventType(ctx context.Context, principal auth.Principal, name string) (AnnotatedEventType, error) {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return AnnotatedEventType{}, err
	}
	entry, err := document.Get[AnnotatedEventType](ctx, s.store, catalogCollection, name)
	return entry, renameNotFound(err, "event type", name)
}

// EditEventType calls edit with an entry of the catalog, which is empty unless it exists, and stores the result.
// After a concurrent update, edit is called again.
func (s *Service) EditEventType(ctx context.Context, principal auth.Principal, name string, edit func(entry *AnnotatedEventType, exists bool) error) (AnnotatedEventType, error) {
	if err := cmp.Or(principal.Authorize(auth.Configure, ""), webhook.CheckEventType("type", name)); err != nil {
		return AnnotatedEventType{}, err
	}
	defer s.catalog.invalidate()
	entry := audit.Entry{Action: "event_type.saved", ResourceID: name}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (edited AnnotatedEventType, err error) {
		err = s.store.UpdateDocument(ctx, catalogCollection, name, func(stored *store.Document) (err error) {
			exists, now := len(stored.Body) > 0, nowUTC()
			if edited = (AnnotatedEventType{}); exists {
				if edited, err = document.Decode[AnnotatedEventType](*stored); err != nil {
					return err
				}
			}
			edited.Annotations.CreatedAt = cmp.Or(edited.Annotations.CreatedAt, edited.UpdatedAt, now)
			edited.Type, edited.UpdatedAt = name, now
			before := audit.Snapshot(edited)
			if err := cmp.Or(edit(&edited, exists), edited.validate(), edited.Annotations.validate()); err != nil {
				return err
			}
			entry.SetChanges(before, edited)
			return document.Encode(stored, edited)
		})
		return edited, err
	})
}

func (a *EventTypeAnnotations) validate() error {
	size := 0
	for version, schema := range a.Schemas {
		if size += len(version) + len(schema); schema.Kind() != '{' {
			return apperr.InvalidField("schemas", "must map each version to a JSON Schema object, but %.40q has another value", version)
		}
	}
	if size > maxDefinitionBytes {
		return apperr.InvalidField("schemas", "is %d bytes; expected at most %d KiB", size, maxDefinitionBytes>>10)
	}
	return checkIfSet(checkLabel, "group", a.Group)
}
