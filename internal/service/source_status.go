package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
)

// addSourceStatus sets status.Sources and status.InvalidMessages.
func (s *Service) addSourceStatus(ctx context.Context, status *Status) error {
	reports, err := s.store.ListSourceReports(ctx)
	if err != nil {
		return err
	}
	status.Sources = mergeSourceReports(reports)
	status.InvalidMessages, err = s.store.CountInvalidMessages(ctx)
	return err
}

// mergeSourceReports returns the first of the reports for each source and state, sorted by name. A source that
// only some nodes can read therefore appears twice.
func mergeSourceReports(reports []webhook.SourceStatus) (merged []webhook.SourceStatus) {
	compare := func(a, b webhook.SourceStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State))
	}
	slices.SortStableFunc(reports, compare)
	for i, report := range reports {
		if i == 0 || compare(reports[i-1], report) != 0 {
			merged = append(merged, report)
		} else {
			merged[len(merged)-1].NodeCount += report.NodeCount
		}
	}
	return merged
}
