// Package document reads and writes the store's documents as typed JSON values.
package document

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Put stores document with content as its body.
func Put(ctx context.Context, db *store.Store, document store.Document, content any) error {
	if err := Encode(&document, content); err != nil {
		return err
	}
	return db.PutDocument(ctx, document)
}

// Replace sets a document's body to content, and returns the body that it replaced, or the zero value for a new document.
func Replace[T any](ctx context.Context, db *store.Store, collection, id string, content any) (previous T, err error) {
	err = db.UpdateDocument(ctx, collection, id, func(stored *store.Document) (err error) {
		if previous = *new(T); stored.Body != nil {
			previous, err = Decode[T](*stored)
		}
		return cmp.Or(err, Encode(stored, content))
	})
	return previous, err
}

// Get returns the decoded body of one document.
func Get[T any](ctx context.Context, db *store.Store, collection, id string) (content T, err error) {
	document, err := db.GetDocument(ctx, collection, id)
	if err != nil {
		return content, err
	}
	return Decode[T](document)
}

// List returns the decoded bodies of one page of a collection.
func List[T any](ctx context.Context, db *store.Store, collection string, paging webhook.Paging) (webhook.Page[T], error) {
	page, err := db.ListDocuments(ctx, collection, paging)
	if err != nil {
		return webhook.Page[T]{}, err
	}
	items := make([]T, len(page.Items))
	for i, document := range page.Items {
		if items[i], err = Decode[T](document); err != nil {
			return webhook.Page[T]{}, err
		}
	}
	return webhook.Page[T]{Items: items, Next: page.Next}, nil
}

// Encode sets document.Body to the JSON encoding of content.
func Encode(document *store.Document, content any) (err error) {
	if document.Body, err = json.Marshal(content); err != nil {
		return fmt.Errorf("encode %s/%s: %w", document.Collection, document.ID, err)
	}
	return nil
}

// Decode parses document.Body.
func Decode[T any](document store.Document) (content T, err error) {
	if err := json.Unmarshal(document.Body, &content); err != nil {
		return content, fmt.Errorf("decode %s/%s: %w", document.Collection, document.ID, err)
	}
	return content, nil
}
