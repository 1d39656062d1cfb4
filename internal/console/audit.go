package console

import (
	"fmt"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

var auditCSV = csvLayout[audit.Entry]{
	"audit.csv", "id at action outcome tenant resource_id actor_type actor_id actor_name source_address request_id changes details",
	func(e audit.Entry) []any {
		var changes, details string
		if e.Changes != nil {
			changes = string(audit.Snapshot(e.Changes))
		}
		if e.Details != nil {
			details = string(audit.Snapshot(e.Details))
		}
		return []any{
			e.ID, e.At, e.Action, e.Outcome, e.Tenant, e.ResourceID, e.Actor.Type, e.Actor.ID, e.Actor.Name, e.SourceAddress, e.RequestID, changes, details,
		}
	},
}

func listAuditEntries(c *requestContext) error {
	filter := audit.Filter{
		Tenant: c.Form.getText("tenant"), Actor: c.Form.getText("actor"), Action: c.Form.getText("action"),
		Since: c.Form.parseTime("since"), Until: c.Form.parseTime("until"),
	}
	fetch := func(paging webhook.Paging) (webhook.Page[audit.Entry], error) {
		return c.Service.ListAuditEntries(c.ctx, c.Principal, filter, paging)
	}
	if isServed, err := auditCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	entries, err := loadListPage(c, fetch, "tenant", "actor", "action", "since", "until")
	if err != nil {
		return err
	}
	return c.writePage("audit", entries)
}

type endpointHistoryPage struct {
	endpointPage
	Entries listPage[audit.Entry]
}

func showEndpointHistory(c *requestContext) error {
	page, err := c.loadEndpoint("history", auth.ViewTenant)
	if err != nil {
		return err
	}
	entries, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[audit.Entry], error) {
		return c.Service.ListSubscriptionHistory(c.ctx, c.Principal, c.Tenant, c.id, paging)
	})
	if err != nil {
		return err
	}
	return c.writePage("endpoint-history", endpointHistoryPage{page, entries})
}

// FormatAuditDetail formats a value of audit.Details. JSON numbers are decoded as floats, which fmt would print with an exponent.
func (*requestContext) FormatAuditDetail(value any) string {
	if number, ok := value.(float64); ok {
		return fmt.Sprintf("%.0f", number)
	}
	return fmt.Sprint(value)
}
