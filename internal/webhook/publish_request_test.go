package webhook_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

func TestParseBatchRequestStopsAtEventLimit(t *testing.T) {
	t.Parallel()
	// The tail is invalid JSON, so a parser that read past the limit would report a syntax error.
	body := `{"events": [` + strings.Repeat(`{"type": "a", "data": 1},`, webhook.MaxBatchEvents+1) + `not JSON`
	if _, err := webhook.ParseBatchRequest([]byte(body)); !errors.Is(err, webhook.ErrBatchTooLong) {
		t.Errorf("got %v, expected ErrBatchTooLong", err)
	}
}

func TestParsePublishRequestBoundsTagCount(t *testing.T) {
	t.Parallel()
	event, err := webhook.ParsePublishRequest([]byte(`{"tags": [` + strings.Repeat(`"a",`, 1000) + `"a"]}`))
	if err != nil || len(event.Tags) != webhook.MaxTags+1 {
		t.Errorf("got %d tags and error %v, expected %d tags", len(event.Tags), err, webhook.MaxTags+1)
	}
}
