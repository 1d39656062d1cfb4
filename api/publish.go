package api

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// Publishing is the API's hot path. The body is read and parsed once, the event's data is
// never copied, and the response is encoded without reflection.

const (
	envelopeBytes = 16 << 10 // allowance for an event's fields other than data
	receiptBytes  = 160      // initial buffer capacity for one receipt
)

func (a *api) publishEvent(c *requestContext) error {
	event, err := a.readPublishRequest(c)
	if err != nil {
		return err
	}
	receipt, err := a.Service.Publish(c.ctx, c.principal, c.tenant, event)
	if err != nil {
		return err
	}
	c.write(getReceiptStatus(&receipt), jsonType, append(appendReceipt(make([]byte, 0, receiptBytes), &receipt), '\n'))
	return nil
}

// readPublishRequest parses one event from the body and the Idempotency-Key header.
func (a *api) readPublishRequest(c *requestContext) (event webhook.PublishRequest, err error) {
	body, err := a.readEventBody(c)
	if err != nil {
		return event, err
	}
	if event, err = webhook.ParsePublishRequest(body); err != nil {
		return event, err
	}
	if key := httprequest.GetHeader(c.request, "Idempotency-Key"); key != "" {
		if event.IdempotencyKey != "" && event.IdempotencyKey != key {
			return event, apperr.InvalidField("idempotency_key", "differs from the Idempotency-Key header; send one of them")
		}
		event.IdempotencyKey = key
	}
	return event, nil
}

func getReceiptStatus(receipt *webhook.Receipt) int {
	if receipt.Duplicate {
		return http.StatusOK
	}
	return http.StatusAccepted
}

func readBatchBody(c *requestContext) ([]byte, error) {
	if httprequest.GetHeader(c.request, "Idempotency-Key") != "" {
		return nil, apperr.InvalidField("Idempotency-Key", "does not apply to a batch; give each event an id or an idempotency_key")
	}
	return c.readBody(webhook.MaxBatchBytes, "for a batch; split it")
}

func (a *api) publishBatch(c *requestContext) error {
	body, err := readBatchBody(c)
	if err != nil {
		return err
	}
	events, err := webhook.ParseBatchRequest(body)
	if err != nil {
		return err
	}
	receipts, err := a.Service.PublishBatch(c.ctx, c.principal, c.tenant, events)
	if err != nil {
		document := a.newProblem(c, err)
		if document.Stored = len(receipts); document.Stored > 0 {
			document.Detail += fmt.Sprintf(" (the first %d of the batch's events are stored)", document.Stored)
		}
		return document
	}
	response := append(make([]byte, 0, receiptBytes*len(receipts)), `{"items":[`...)
	for i := range receipts {
		if i > 0 {
			response = append(response, ',')
		}
		response = appendReceipt(response, &receipts[i])
	}
	c.write(http.StatusAccepted, jsonType, append(response, "]}\n"...))
	return nil
}

func (a *api) readEventBody(c *requestContext) ([]byte, error) {
	return c.readBody(a.Service.MaxPayload()+envelopeBytes, "for one event, which is derived from --max-payload")
}

// appendReceipt appends receipt as JSON. IDs, event types and timestamps contain no characters that need escaping.
func appendReceipt(out []byte, receipt *webhook.Receipt) []byte {
	out = append(append(out, `{"id":"`...), receipt.ID...)
	out = append(append(out, `","type":"`...), receipt.Type...)
	out = append(append(out, `","timestamp":"`...), receipt.Timestamp...)
	out = strconv.AppendInt(append(out, `","deliveries":`...), int64(receipt.Deliveries), 10)
	if receipt.Duplicate {
		out = append(out, `,"duplicate":true`...)
	}
	return append(out, '}')
}
