package console

import (
	"net/url"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

var deadLetterFilters = []string{"subscription_id", "event_type", "dead_reason", "since", "until"}

var deadReasonOptions = []option{
	{string(webhook.AttemptsExhausted), "Attempts exhausted"}, {string(webhook.SubscriptionDisabled), "Endpoint disabled"},
	{string(webhook.FilterCostExceeded), "Filter cost exceeded"}, {string(webhook.TransformFailed), "Transformation failed"},
}

type deadLettersPage struct {
	DeadLetters listPage[webhook.Delivery]
	Endpoints   endpointIndex
	Reasons     []option
	Filters     url.Values
}

// listDeadLetters lists the dead letters of one tenant, or of all tenants if the path has no tenant.
func listDeadLetters(c *requestContext) error {
	filter := c.parseDeadLetterFilter()
	fetch := func(paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
		return c.Service.ListDeadLetters(c.ctx, c.Principal, filter, paging)
	}
	if isServed, err := deadLetterCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	deadLetters, err := loadListPage(c, fetch, deadLetterFilters...)
	if err != nil {
		return err
	}
	endpoints, err := c.loadEndpointIndex()
	if err != nil {
		return err
	}
	return c.writePage("dead-letters", deadLettersPage{deadLetters, endpoints, deadReasonOptions, selectValues(c.Form.Values, deadLetterFilters...)})
}

func (c *requestContext) parseDeadLetterFilter() webhook.DeadLetterFilter {
	f := &c.Form
	filter := webhook.DeadLetterFilter{
		Tenant: c.Tenant, SubscriptionID: f.getText("subscription_id"), EventType: f.getText("event_type"),
		Reason: webhook.DeadReason(f.getText("dead_reason")), Since: f.parseTime("since"), Until: f.parseTime("until"), IDs: f.Values["ids"],
	}
	// An empty IDs would match every dead letter.
	if f.isSet("selection") && len(filter.IDs) == 0 {
		f.recordError(apperr.New(apperr.Invalid, "empty_selection", "no dead letter is selected; select at least one"))
	}
	return filter
}
