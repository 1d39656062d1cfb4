package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

var (
	eventFilters    = []string{"q", "tag", "type", "since", "until"}
	deliveryFilters = []string{"q", "subscription_id", "status", "event_type", "status_code", "has_failed_attempts", "since", "until"}
)

// unmatchedStatus marks a row of the deliveries table that stands for an event with no delivery.
const unmatchedStatus webhook.DeliveryStatus = "unmatched"

var eraseJob = bulkJob{
	bulkJobText: bulkJobText{
		Verb: "Erase", ProgressVerb: "Erasing", PastVerb: "Erased", Noun: "event", Destructive: true,
		ConfirmationText: "Their data, tags and responses are removed, and their open deliveries are cancelled. This cannot be undone.",
	},
	filterNames: eventFilters,
	showForm:    listEvents,
	prepare: func(c *requestContext) (batchFunc, string) {
		filter := c.parseEventFilter()
		return func(cursor string, until time.Time, dryRun bool) (webhook.Progress, error) {
			filter.Until = until
			return c.Service.EraseEvents(c.ctx, c.Principal, c.Tenant, filter, cursor, dryRun)
		}, c.BasePath() + "/events"
	},
}

func (c *requestContext) parseEventFilter() webhook.EventFilter {
	f := &c.Form
	return webhook.EventFilter{Text: f.getText("q"), Tag: f.getText("tag"), Type: f.getText("type"), Since: f.parseTime("since"), Until: f.parseTime("until")}
}

func (c *requestContext) parseDeliveryFilter() webhook.DeliveryFilter {
	f := &c.Form
	filter := webhook.DeliveryFilter{
		Text: f.getText("q"), SubscriptionID: f.getText("subscription_id"), Status: webhook.DeliveryStatus(f.getText("status")),
		EventType: f.getText("event_type"), Since: f.parseTime("since"), Until: f.parseTime("until"),
	}
	var statusErr, flagErr error
	filter.StatusCode, statusErr = service.ParseStatusCode(f.getText("status_code"))
	filter.HasFailedAttempts, flagErr = service.ParseHasFailedAttempts(f.getText("has_failed_attempts"))
	f.recordError(cmp.Or(statusErr, flagErr))
	return filter
}

// searchDeliveries lists deliveries. A text search also gets a row for each event that no endpoint matched.
func (c *requestContext) searchDeliveries(filter webhook.DeliveryFilter, paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
	page, err := c.Service.ListDeliveries(c.ctx, c.Principal, c.Tenant, filter, paging)
	for _, e := range page.UnmatchedEvents {
		page.Items = append(page.Items, webhook.Delivery{Tenant: c.Tenant, EventID: e.ID, EventType: e.Type, CreatedAt: e.AcceptedAt, Status: unmatchedStatus})
	}
	if len(page.UnmatchedEvents) > 0 {
		slices.SortStableFunc(page.Items, func(a, b webhook.Delivery) int { return b.CreatedAt.Compare(a.CreatedAt) })
	}
	return page, err
}

// searchAllTenants lists the events whose id is filter.Text, and then those that have it as a tag.
func (c *requestContext) searchAllTenants(filter webhook.EventFilter, paging webhook.Paging) (page webhook.Page[webhook.Event], err error) {
	const tagCursorPrefix = "tag:"
	text := filter.Text
	if filter.Text, filter.Tag = "", ""; text == "" {
		return page, nil
	}
	tagCursor, isByTag := strings.CutPrefix(paging.Cursor, tagCursorPrefix)
	if !isByTag && webhook.CheckName("q", text) == nil {
		filter.ID = text
		page, err = c.Service.ListEventsOfAllTenants(c.ctx, c.Principal, filter, paging)
		if err != nil || page.Next != "" {
			return page, err
		}
	}
	filter.ID, filter.Tag, paging.Cursor = "", text, ""
	if isByTag {
		paging.Cursor = tagCursor
	}
	tagged, err := c.Service.ListEventsOfAllTenants(c.ctx, c.Principal, filter, paging)
	if tagged.Next != "" {
		page.Next = tagCursorPrefix + tagged.Next
	}
	isListedByID := func(e webhook.Event) bool { return e.ID == text }
	page.Items = append(page.Items, slices.DeleteFunc(tagged.Items, isListedByID)...)
	return page, err
}

// SearchedEventPath returns the page of the event whose id is exactly the search text, if there is one. It takes an index
// lookup, whereas the text search may need seconds to reach an old event.
func (c *requestContext) SearchedEventPath() string {
	id := c.Form.getText("q")
	if c.Tenant == "" || id == "" {
		return ""
	}
	if page, _ := c.Service.ListEvents(c.ctx, c.Principal, c.Tenant, webhook.EventFilter{ID: id}, webhook.Paging{Limit: 1}); len(page.Items) == 0 {
		return ""
	}
	return c.eventPath(id)
}
