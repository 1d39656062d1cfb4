package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// taskTimeout is below the SDKs' request timeout of 15 seconds.
const taskTimeout = 10 * time.Second

// timeRangeIn selects messages by their creation time.
type timeRangeIn struct {
	Since time.Time  `json:"since"`
	Until *time.Time `json:"until"`
}

type taskOut struct {
	ID        string    `json:"id"`
	Status    string    `json:"status"`
	Task      string    `json:"task"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// taskStep processes the batch at cursor, and returns the number of queued messages and the next cursor.
type taskStep func(subscriptionID string, since, until time.Time, cursor string) (webhook.Progress, error)

// runTask runs all steps during the request, so the task is finished when the caller gets it.
func (c *requestContext) runTask(task string, runStep taskStep) (response, error) {
	var in timeRangeIn
	if err := cmp.Or(c.decodeBody(&in), checkRequired("since", !in.Since.IsZero())); err != nil {
		return response{}, err
	}
	until := *cmp.Or(in.Until, new(time.Time))
	if !until.IsZero() && until.Before(in.Since) {
		return response{}, apperr.InvalidField("until", "must not be before since")
	}
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	deadline := time.Now().Add(taskTimeout)
	for cursor, queuedCount := "", 0; ; {
		progress, err := runStep(subscription.ID, in.Since, until, cursor)
		cursor, queuedCount = progress.Next, queuedCount+progress.Count
		switch {
		case err != nil:
			return response{}, err
		case progress.Skipped > 0:
			return response{}, apperr.New(apperr.Conflict, "conflict", "the endpoint is disabled; set disabled to false, and repeat the request")
		case cursor == "":
			return newJSONResponse(http.StatusAccepted, taskOut{generateID("qtask"), "finished", task, time.Now().UTC()})
		case time.Now().After(deadline):
			return response{}, apperr.New(apperr.Unavailable, "incomplete",
				"%d messages were queued in %v, and more may remain; repeat the request, or narrow since and until", queuedCount, taskTimeout)
		}
	}
}

func recoverMessages(c *requestContext) (response, error) {
	return c.runTask("endpoint.recover", c.redriveByCreationTime)
}

// redriveByCreationTime selects dead letters by id, because a DeadLetterFilter's range applies to the time of the failure.
func (c *requestContext) redriveByCreationTime(subscriptionID string, since, until time.Time, cursor string) (total webhook.Progress, err error) {
	filter := webhook.DeadLetterFilter{Tenant: c.tenant, SubscriptionID: subscriptionID, Since: since}
	page, err := c.Service.ListDeadLetters(c.ctx, c.principal, filter, webhook.Paging{Limit: service.MaxPageSize, Cursor: cursor})
	if err != nil {
		return total, err
	}
	for _, delivery := range page.Items {
		if isInRange(delivery.CreatedAt, since, until) {
			filter.IDs = append(filter.IDs, delivery.ID)
		}
	}
	total.Next = page.Next
	for redriveCursor, hasMore := "", filter.IDs != nil; hasMore; hasMore = redriveCursor != "" {
		progress, err := c.Service.RedriveDeadLetters(c.ctx, c.principal, filter, redriveCursor, false)
		if err != nil {
			return total, err
		}
		redriveCursor, total.Count, total.Skipped = progress.Next, total.Count+progress.Count, total.Skipped+progress.Skipped
	}
	return total, nil
}

func replayMissingMessages(c *requestContext) (response, error) {
	return c.runTask("endpoint.replay", func(subscriptionID string, since, until time.Time, cursor string) (webhook.Progress, error) {
		request := webhook.ReplayRequest{Since: since, Until: until, OnlyMissing: true, Cursor: cursor}
		return c.Service.ReplayEvents(c.ctx, c.principal, c.tenant, subscriptionID, request)
	})
}

func resendMessage(c *requestContext) (response, error) {
	if err := c.decodeBody(&struct{}{}); err != nil {
		return response{}, err
	}
	_, deliveries, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	for _, delivery := range deliveries {
		// A cancelled delivery may belong to a deleted subscription with the same id.
		if delivery.SubscriptionID != c.getEndpointID() || delivery.Status == webhook.Cancelled {
			continue
		}
		if err := c.Service.ResendDelivery(c.ctx, c.principal, c.tenant, delivery.ID); err != nil {
			return response{}, err
		}
		return newJSONResponse(http.StatusAccepted, struct{}{})
	}
	return response{}, apperr.New(apperr.NotFound, "not_found",
		"the message has no delivery to the endpoint %.200q; replay-missing sends the messages that an endpoint has not received", c.getPathValue("endpoint_id"))
}

// isInRange reports whether since <= t < until. A zero until is no bound.
func isInRange(t, since, until time.Time) bool {
	return !t.Before(since) && (until.IsZero() || t.Before(until))
}
