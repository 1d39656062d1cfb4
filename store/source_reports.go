package store

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
)

const sourceReportCollection = "source-reports"

// PutSourceReport stores one node's view of a source under reportID. The report expires after lifetime.
func (s *Store) PutSourceReport(ctx context.Context, reportID string, status webhook.SourceStatus, lifetime time.Duration) error {
	body, err := json.Marshal(status, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode a source report: %w", err)
	}
	return s.PutDocument(ctx, Document{Collection: sourceReportCollection, ID: reportID, Body: body, ExpiresAt: time.Now().Add(lifetime)})
}

// DeleteSourceReport deletes a report before it expires.
func (s *Store) DeleteSourceReport(ctx context.Context, reportID string) error {
	return s.DeleteDocument(ctx, sourceReportCollection, reportID)
}

// ListSourceReports returns the reports of all nodes, newest first.
func (s *Store) ListSourceReports(ctx context.Context) (reports []webhook.SourceStatus, err error) {
	err = forEachItem(
		func(paging webhook.Paging) (webhook.Page[Document], error) {
			return s.ListDocuments(ctx, sourceReportCollection, paging)
		},
		func(document Document) error {
			var report webhook.SourceStatus
			if err := json.Unmarshal(document.Body, &report); err != nil {
				return fmt.Errorf("decode source report %s: %w", document.ID, err)
			}
			reports = append(reports, report)
			return nil
		})
	return reports, err
}
