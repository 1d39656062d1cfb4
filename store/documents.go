package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// Document is a record outside the partitions, such as an API key or an event type.
// The store saves, exports and imports it without parsing Body.
type Document struct {
	Collection, ID string
	Body           []byte    // JSON; not encrypted
	Owner          string    // a tenant whose deletion revokes it, or ""
	ExpiresAt      time.Time // zero for never
}

// writeCondition is an argument of script.PutDocument.
type writeCondition string

const (
	always      writeCondition = "always"
	ifNew       writeCondition = "new" // it neither exists nor was revoked
	ifUnchanged writeCondition = "unchanged"
)

func decodeDocument(collection, id, encoded string) Document {
	d := record.DecodeDocument(encoded)
	return Document{Collection: collection, ID: id, ExpiresAt: d.ExpiresAt, Owner: d.Owner, Body: []byte(d.Body)}
}

// PutDocument creates or replaces a document.
func (s *Store) PutDocument(ctx context.Context, d Document) error {
	_, err := s.putDocument(ctx, d, always, "")
	return err
}

// CreateDocument stores a document unless it exists or has been revoked.
func (s *Store) CreateDocument(ctx context.Context, d Document) (isCreated bool, err error) {
	return s.putDocument(ctx, d, ifNew, "")
}

// UpdateDocument applies edit to a document, whose Body is empty if it is new. After a concurrent write
// it retries, so neither update is lost.
func (s *Store) UpdateDocument(ctx context.Context, collection, id string, edit func(*Document) error) error {
	for {
		d, err := s.GetDocument(ctx, collection, id)
		if err != nil && !isNotFound(err) {
			return err
		}
		d.Collection, d.ID = collection, id
		read := string(d.Body)
		if err := edit(&d); err != nil {
			return err
		}
		if written, err := s.putDocument(ctx, d, ifUnchanged, read); written || err != nil {
			return err
		}
	}
}

func (s *Store) putDocument(ctx context.Context, d Document, when writeCondition, bodyRead string) (written bool, err error) {
	r, err := s.run(ctx, s.registry, script.PutDocument, newToken(), d.Collection, d.ID, d.Owner, record.ToMillis(d.ExpiresAt), d.Body, string(when), bodyRead)
	return err == nil && r.Bool(0), err
}

// GetDocument returns a document that has not expired.
func (s *Store) GetDocument(ctx context.Context, collection, id string) (Document, error) {
	r, err := s.run(ctx, s.registry, script.ReadDocument, collection, id)
	if err != nil {
		return Document{}, err
	}
	return decodeDocument(collection, id, r.Text(0)), nil
}

// ListDocuments lists a collection, last written first.
func (s *Store) ListDocuments(ctx context.Context, collection string, paging webhook.Paging) (page webhook.Page[Document], err error) {
	upperBound, err := decodeUpperBound(paging)
	if err != nil {
		return page, err
	}
	rows, err := s.run(ctx, s.registry, script.ReadDocuments, collection, upperBound, pageSize(paging)+1)
	rows, page.Next = cutPage(rows, pageSize(paging))
	for i := range rows {
		if position, encoded := rows.List(i).Text(0), rows.List(i).Text(1); encoded != "" {
			page.Items = append(page.Items, decodeDocument(collection, position[record.SeqSize:], encoded))
		}
	}
	return page, err
}

// DeleteDocument deletes a document.
func (s *Store) DeleteDocument(ctx context.Context, collection, id string) error {
	_, err := s.run(ctx, s.registry, script.DeleteDocument, newToken(), collection, id, false)
	return err
}

// RevokeDocument deletes a document and leaves a tombstone, so that an import does not restore it.
func (s *Store) RevokeDocument(ctx context.Context, collection, id string) error {
	_, err := s.run(ctx, s.registry, script.DeleteDocument, newToken(), collection, id, true)
	return err
}

// RevokeOwnedDocuments revokes all of a tenant's documents in the collection.
func (s *Store) RevokeOwnedDocuments(ctx context.Context, collection, owner string) error {
	_, err := s.deleteOwnedDocuments(ctx, collection, owner)
	return err
}

func (s *Store) deleteOwnedDocuments(ctx context.Context, collection, owner string) (removed int, err error) {
	for cursor := "0"; ; {
		r, err := s.run(ctx, s.registry, script.DeleteOwnedDocuments, newToken(), collection, owner, cursor)
		if err != nil {
			return removed, err
		}
		if cursor, removed = r.Text(0), removed+r.Int(1); cursor == "0" {
			return removed, nil
		}
	}
}

// GetCollectionVersion returns a token that changes with every write to the collection.
func (s *Store) GetCollectionVersion(ctx context.Context, collection string) (string, error) {
	versions, err := s.run(ctx, s.registry, script.ReadCollections)
	return versions.Map()[collection], err
}
