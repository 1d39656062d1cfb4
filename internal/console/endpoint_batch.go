package console

import (
	"net/url"
	"strconv"

	"github.com/recapito/recapito/internal/webhook"
)

// encodeBatch is the inverse of parseBatch.
func encodeBatch(values url.Values, batch *webhook.Batch) {
	if batch != nil {
		values.Set("batched", encodeCheckbox(true))
		values.Set("batch.max_events", strconv.Itoa(batch.MaxEvents))
		values.Set("batch.max_wait", batch.MaxWait.String())
		values.Set("batch.max_bytes", strconv.Itoa(batch.MaxBytes))
	}
}

// parseBatch returns nil unless batching is checked. A blank input selects its default.
func (f *form) parseBatch() *webhook.Batch {
	if !f.isSet("batched") {
		return nil
	}
	batch := webhook.DefaultBatch()
	if f.getText("batch.max_events") != "" {
		batch.MaxEvents = f.parseInt("batch.max_events")
	}
	if f.getText("batch.max_wait") != "" {
		batch.MaxWait = webhook.Duration(f.parseDuration("batch.max_wait"))
	}
	if f.getText("batch.max_bytes") != "" {
		batch.MaxBytes = f.parseInt("batch.max_bytes")
	}
	return &batch
}
