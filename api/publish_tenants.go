package api

import (
	"net/http"
	"strconv"

	"github.com/recapito/recapito/internal/webhook"
)

// itemError is the part of a problem document that an item of a cross-tenant batch has.
type itemError struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Field  string `json:"field,omitempty"`
}

func (a *api) publishAcrossTenants(c *requestContext) error {
	body, err := readBatchBody(c)
	if err != nil {
		return err
	}
	events, err := webhook.ParseTenantBatch(body)
	if err != nil {
		return err
	}
	results, err := a.Service.PublishAcrossTenants(c.ctx, c.principal, events)
	if err != nil {
		return err
	}
	response, failedCount := append(make([]byte, 0, receiptBytes*len(results)), `{"items":[`...), 0
	for i := range results {
		if i > 0 {
			response = append(response, ',')
		}
		if results[i].Err == nil {
			response = appendItemStatus(appendReceipt(response, &results[i].Receipt), getReceiptStatus(&results[i].Receipt))
			continue
		}
		failedCount++
		document := a.newProblem(c, results[i].Err)
		encoded, _ := encodeJSON(map[string]itemError{"error": {document.Code, document.Detail, document.Field}}) // strings always encode
		response = appendItemStatus(append(response, encoded...), document.Status)
	}
	status := http.StatusAccepted
	if failedCount > 0 {
		status = http.StatusMultiStatus
	}
	response = strconv.AppendInt(append(response, `],"failed":`...), int64(failedCount), 10)
	c.writeNoStore(status, jsonType, append(response, '}'))
	return nil
}

// appendItemStatus adds the member status to the JSON object that out ends with.
func appendItemStatus(out []byte, status int) []byte {
	return append(strconv.AppendInt(append(out[:len(out)-1], `,"status":`...), int64(status), 10), '}')
}
