package svix

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	attemptIDPrefix = "atmpt_"
	// maxScannedDeliveries bounds the work for one page of attempts.
	maxScannedDeliveries = 2 * maxPageSize
)

type attemptOut struct {
	ID                 string          `json:"id"`
	MessageID          string          `json:"msgId"`
	EndpointID         string          `json:"endpointId"`
	URL                string          `json:"url"`
	Response           string          `json:"response"`
	ResponseStatusCode int             `json:"responseStatusCode"`
	ResponseDurationMS int64           `json:"responseDurationMs"`
	Timestamp          time.Time       `json:"timestamp"`
	TriggerType        int             `json:"triggerType"` // always 0, scheduled: the store does not record what started an attempt
	Message            *attemptMessage `json:"msg,omitzero"`
	statusOut
}

// attemptMessage is the message of an attempt, whose payload is always empty.
type attemptMessage struct {
	messageMetadata
	Payload struct{} `json:"payload"`
}

func formatAttemptID(deliveryID string, number int) string {
	return fmt.Sprintf("%s%d_%s", attemptIDPrefix, number, deliveryID)
}

func parseAttemptID(id string) (deliveryID string, number int, ok bool) {
	numberText, deliveryID, _ := strings.Cut(strings.TrimPrefix(id, attemptIDPrefix), "_")
	number, err := strconv.Atoi(numberText)
	return deliveryID, number, err == nil && formatAttemptID(deliveryID, number) == id
}

func (c *requestContext) newAttemptOut(delivery *webhook.Delivery, attempt *webhook.Attempt) attemptOut {
	out := attemptOut{
		ID: formatAttemptID(delivery.ID, attempt.Number), MessageID: delivery.EventID, EndpointID: delivery.SubscriptionID, URL: attempt.URL,
		ResponseStatusCode: attempt.StatusCode, ResponseDurationMS: attempt.DurationMS, Timestamp: attempt.StartedAt, statusOut: newStatusOut(statusFail),
	}
	if attempt.Succeeded() {
		out.statusOut = newStatusOut(statusSuccess)
	}
	if c.query.includesContent() {
		if out.Response = attempt.Response; attempt.StatusCode == 0 {
			out.Response = attempt.Error
		}
	}
	if c.query.isTrue("with_msg") {
		out.Message = &attemptMessage{messageMetadata: newMessageOut(delivery.Event, false).messageMetadata}
	}
	return out
}

func getAttempt(c *requestContext) (response, error) {
	event, _, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	id := c.getPathValue("attempt_id")
	deliveryID, number, ok := parseAttemptID(id)
	if !ok {
		return response{}, newNotFoundError("attempt", id)
	}
	delivery, err := c.Service.GetDelivery(c.ctx, c.principal, c.tenant, deliveryID)
	if err != nil {
		return response{}, err
	}
	index := slices.IndexFunc(delivery.Attempts, func(attempt webhook.Attempt) bool { return attempt.Number == number })
	if index < 0 || delivery.EventID != event.ID {
		return response{}, newNotFoundError("attempt", id)
	}
	return newJSONResponse(http.StatusOK, c.newAttemptOut(delivery, &delivery.Attempts[index]))
}

func listAttemptsByEndpoint(c *requestContext) (response, error) {
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	return c.listAttempts(c.query.toDeliveryFilter(subscription.ID))
}

func listAttemptsByMessage(c *requestContext) (response, error) {
	event, _, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	filter := c.query.toDeliveryFilter(endpointIDs.encodeUID(c.query.Get("endpoint_id")))
	filter.EventID = event.ID
	return c.listAttempts(filter)
}

// attemptPosition is a position in a list of attempts, which the store keeps inside their deliveries.
type attemptPosition struct {
	deliveryID string // the current delivery; "" if none has unlisted attempts
	number     int    // its attempts below this number are not listed yet
	cursor     string // of the deliveries after it
}

// encodeIterator returns "" at the end of the list.
func (p attemptPosition) encodeIterator() string {
	if p.deliveryID == "" {
		return p.cursor
	}
	return p.cursor + "." + formatAttemptID(p.deliveryID, p.number)
}

func parseAttemptIterator(iterator string) (position attemptPosition, err error) {
	cursor, attemptID, hasAttempt := strings.Cut(iterator, ".")
	deliveryID, number, ok := parseAttemptID(attemptID)
	if hasAttempt && !ok {
		return position, errInvalidIterator
	}
	return attemptPosition{deliveryID, number, cursor}, nil
}

// listAttempts pages through deliveries, newest message first, and sorts each page by the time of the attempt.
// It lists one delivery per call, so that it has a cursor wherever the page ends.
func (c *requestContext) listAttempts(filter webhook.DeliveryFilter) (response, error) {
	position, err := parseAttemptIterator(c.query.paging.Cursor)
	if err != nil {
		return response{}, err
	}
	filter.Until = c.query.until // an attempt is later than its message
	if c.query.Get("status") == strconv.Itoa(int(statusFail)) {
		filter.HasFailedAttempts = new(true)
	}
	var items []attemptOut
	for emptyCount, scannedCount := 0, 0; emptyCount < maxListCalls && scannedCount < maxScannedDeliveries && len(items) < c.query.paging.Limit; scannedCount++ {
		if position.deliveryID == "" {
			if position, err = c.findNextDelivery(filter, position.cursor); err != nil {
				return response{}, err
			}
		}
		if position.deliveryID == "" {
			emptyCount++
		} else if items, err = c.appendAttempts(items, &position); err != nil {
			return response{}, err
		}
		if position.encodeIterator() == "" {
			break
		}
	}
	slices.SortStableFunc(items, func(a, b attemptOut) int { return b.Timestamp.Compare(a.Timestamp) })
	return newListResponse(items, position.encodeIterator())
}

func (c *requestContext) findNextDelivery(filter webhook.DeliveryFilter, cursor string) (attemptPosition, error) {
	page, err := c.Service.ListDeliveries(c.ctx, c.principal, c.tenant, filter, webhook.Paging{Limit: 1, Cursor: cursor})
	position := attemptPosition{number: math.MaxInt, cursor: page.Next}
	if len(page.Items) > 0 {
		position.deliveryID = page.Items[0].ID
	}
	return position, err
}

// appendAttempts appends the matching attempts of the current delivery until the page is full, and advances position.
func (c *requestContext) appendAttempts(items []attemptOut, position *attemptPosition) ([]attemptOut, error) {
	delivery, err := c.Service.GetDelivery(c.ctx, c.principal, c.tenant, position.deliveryID)
	if err != nil && !apperr.HasKind(err, apperr.NotFound) {
		return nil, err
	}
	if err == nil && c.query.matchesEvent(delivery.Event) {
		slices.SortFunc(delivery.Attempts, func(a, b webhook.Attempt) int { return cmp.Compare(b.Number, a.Number) })
		for _, attempt := range delivery.Attempts {
			out := c.newAttemptOut(delivery, &attempt)
			if attempt.Number >= position.number || !c.query.matchesAttempt(&out) {
				continue
			}
			if len(items) == c.query.paging.Limit {
				return items, nil
			}
			items, position.number = append(items, out), attempt.Number
		}
	}
	position.deliveryID = ""
	return items, nil
}

func (q *query) matchesAttempt(attempt *attemptOut) bool {
	return q.matchesNumber("status", int(attempt.Status)) && q.matchesNumber("status_code_class", attempt.ResponseStatusCode/100*100) &&
		isInRange(attempt.Timestamp, q.since, q.until)
}
