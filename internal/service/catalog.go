package service

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/internal/schema"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	catalogCollection   = "event-types"
	maxDescriptionBytes = 4096
	maxDefinitionBytes  = 256 << 10 // applies separately to the schema and the example
)

// Definition describes an event type. Each field is optional.
type Definition struct {
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Example     jsontext.Value `json:"example,omitzero"`
}

// EventType is an entry of the catalog.
type EventType struct {
	Type string `json:"type"`
	Definition
	UpdatedAt time.Time `json:"updated_at"`
}

// ListEventTypes lists the catalog without archived types, most recently updated first.
func (s *Service) ListEventTypes(ctx context.Context, principal auth.Principal, paging webhook.Paging) (webhook.Page[EventType], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewShared, ""), err); err != nil {
		return webhook.Page[EventType]{}, err
	}
	stored, err := document.List[AnnotatedEventType](ctx, s.store, catalogCollection, paging)
	page := webhook.Page[EventType]{Next: stored.Next}
	for _, entry := range stored.Items {
		if !entry.Annotations.Archived {
			page.Items = append(page.Items, entry.EventType)
		}
	}
	return page, err
}

// GetEventType returns one entry of the catalog.
func (s *Service) GetEventType(ctx context.Context, principal auth.Principal, name string) (EventType, error) {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return EventType{}, err
	}
	entry, err := document.Get[EventType](ctx, s.store, catalogCollection, name)
	return entry, renameNotFound(err, "event type", name)
}

// PutEventType creates an entry of the catalog, or replaces its definition. It keeps the annotations, but ends archiving.
func (s *Service) PutEventType(ctx context.Context, principal auth.Principal, name string, definition Definition) (EventType, error) {
	saved, err := s.EditEventType(ctx, principal, name, func(entry *AnnotatedEventType, _ bool) error {
		entry.Definition, entry.Annotations.Archived = definition, false
		return nil
	})
	return saved.EventType, err
}

// DeleteEventType removes an entry of the catalog.
func (s *Service) DeleteEventType(ctx context.Context, principal auth.Principal, name string) error {
	if err := principal.Authorize(auth.Configure, ""); err != nil {
		return err
	}
	if webhook.CheckEventType("type", name) != nil {
		return newNotFoundError("event type", name)
	}
	defer s.catalog.invalidate()
	return s.runAudited(ctx, principal, audit.Entry{Action: "event_type.deleted", ResourceID: name}, func(ctx context.Context, _ *audit.Entry) error {
		return renameNotFound(s.store.DeleteDocument(ctx, catalogCollection, name), "event type", name)
	})
}

func (d *Definition) validate() (err error) {
	if len(d.Description) > maxDescriptionBytes || !utf8.ValidString(d.Description) {
		return apperr.InvalidField("description", "must be text of at most %d bytes", maxDescriptionBytes)
	}
	if d.Schema, err = parseDefinitionField("schema", d.Schema); err != nil {
		return err
	}
	if d.Example, err = parseDefinitionField("example", d.Example); err != nil || d.Schema == nil {
		return err
	}
	if err := schema.CheckLimits(d.Schema); err != nil {
		return err
	}
	compiled, err := schema.Compile(d.Schema)
	if err != nil || d.Example == nil {
		return err
	}
	return compiled.Validate("example", d.Example)
}

// parseDefinitionField checks the size and syntax of a schema or an example. It returns nil if text is blank or null.
func parseDefinitionField(field string, text jsontext.Value) (jsontext.Value, error) {
	if trimmed := string(bytes.TrimSpace(text)); trimmed == "" || trimmed == "null" {
		return nil, nil
	}
	if len(text) > maxDefinitionBytes {
		return nil, apperr.InvalidField(field, "must be at most %d KiB", maxDefinitionBytes>>10)
	}
	var value jsontext.Value
	if err := strictjson.Decode(text, &value); err != nil {
		return nil, apperr.InvalidField(field, "cannot be read: %v", err)
	}
	return value, nil
}

// catalog is the cached set of event types, keyed by name.
type catalog map[string]*catalogEntry

type catalogEntry struct {
	Definition
	documentBody []byte
	// getSchema compiles on first use, so that a large catalog does not delay the publish that loads it.
	getSchema func() (*schema.Schema, error)
}

func buildCatalog(documents []store.Document, previous catalog) (catalog, error) {
	entries := make(catalog, len(documents))
	for _, stored := range documents {
		if cached := previous[stored.ID]; cached != nil && bytes.Equal(cached.documentBody, stored.Body) {
			entries[stored.ID] = cached
			continue
		}
		definition, err := document.Decode[Definition](stored)
		if err != nil {
			return nil, err
		}
		entries[stored.ID] = &catalogEntry{definition, stored.Body, sync.OnceValues(func() (*schema.Schema, error) {
			return schema.Compile(definition.Schema)
		})}
	}
	return entries, nil
}

// validateData validates data against the schema of eventType, if it has one.
func (c catalog) validateData(eventType string, data []byte) error {
	entry := c[eventType]
	if entry == nil || entry.Schema == nil {
		return nil
	}
	compiled, err := entry.getSchema()
	if err != nil {
		// The schema compiled when it was stored, so this is an internal error. Wrapping err would make it a 422.
		return fmt.Errorf("compile the schema of %s: %s", eventType, err.Error())
	}
	return compiled.Validate("data", data)
}
