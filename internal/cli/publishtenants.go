package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/recapito/recapito/client"
)

// maxRejectedEvents is the number of rejected events at which a run stops, because the whole file is probably wrong.
const maxRejectedEvents = 100

func (r *filePublisher) encodeTenantBatch(items []queuedEvent) (*client.TenantBatch, error) {
	events := make([]client.TenantEvent, len(items))
	for i, item := range items {
		events[i] = client.TenantEvent{Tenant: cmp.Or(item.tenant, r.tenantName), NewEvent: item.event}
	}
	batch, err := client.NewTenantBatch(events)
	return &batch, err
}

// publishTenantBatch stores a batch whose events name their tenants. The server stores the events after one that it
// rejects, so the run reports that line and continues. It stops at a failure that a resumed run can overcome.
func (r *filePublisher) publishTenantBatch(ctx context.Context, api *client.Client, batch fileBatch) error {
	r.hasTenants = true
	results, err := api.SendTenantBatch(ctx, *batch.encodedWithTenants)
	if failure, ok := errors.AsType[*client.BatchError](err); ok {
		if failure.Uncertain {
			r.summary.Uncertain = len(batch.items)
		}
		return err
	}
	for i, result := range results {
		item := batch.items[i]
		switch {
		case result.Err == nil:
			r.recordStored(batch.items[i:i+1], []client.Receipt{result.Receipt})
		case isRejection(result.Err):
			r.logf("%v", &lineError{item.line, result.Err})
			r.checkpoint, r.summary.LastLine = item.next, item.lastLine
			r.summary.RejectedLines = append(r.summary.RejectedLines, item.line)
		default:
			r.summary.Uncertain = len(results) - i
			return &lineError{item.line, result.Err}
		}
	}
	if len(r.summary.RejectedLines) >= maxRejectedEvents {
		return fmt.Errorf("stopped because %s were rejected", formatCount(len(r.summary.RejectedLines), "event"))
	}
	return nil
}

// isRejection reports whether the server refused an event for its content.
func isRejection(err error) bool {
	apiErr, ok := errors.AsType[*client.Error](err)
	return ok && !client.Temporary(err) && apiErr.Status < http.StatusInternalServerError
}

// formatScope is empty once the file has named a tenant.
func (r *filePublisher) formatScope() string {
	if r.hasTenants {
		return ""
	}
	return r.session.formatScope()
}

// reportRejected returns an error if the server rejected any event of a file that was read to its end.
func (r *filePublisher) reportRejected() error {
	if count := len(r.summary.RejectedLines); count > 0 {
		return fmt.Errorf("the server rejected %s, listed above; publish the corrected lines from a new file", formatCount(count, "event"))
	}
	return nil
}
