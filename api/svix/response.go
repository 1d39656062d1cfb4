package svix

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// response is a status code and a JSON body. It is itself encoded as JSON for idempotent replay.
type response struct {
	Status int    `json:"status"`
	Body   []byte `json:"body,omitempty"`
}

var noContent = response{Status: http.StatusNoContent}

// payloadCarrier is a model with a message's payload, which the JSON encoder would reformat.
type payloadCarrier interface{ getPayload() []byte }

// encodeModel replaces invalid UTF-8, which an error that quotes the query can contain, instead of failing.
func encodeModel(model any) ([]byte, error) {
	body, err := json.Marshal(model, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encode the response: %w", err)
	}
	if carrier, ok := model.(payloadCarrier); ok {
		body = slices.Concat(body[:len(body)-1], []byte(`,"payload":`), carrier.getPayload(), []byte("}"))
	}
	return body, nil
}

func newJSONResponse(status int, model any) (response, error) {
	body, err := encodeModel(model)
	return response{status, body}, err
}

// newListResponse returns one page. next is the iterator of the following page, or "" after the last.
func newListResponse[T any](items []T, next string) (response, error) {
	body, err := encodeModel(struct {
		Iterator     *string `json:"iterator"`
		PrevIterator *string `json:"prevIterator"`
		Done         bool    `json:"done"`
	}{Iterator: toNullable(next), Done: next == ""})
	if err != nil {
		return response{}, err
	}
	body = append(body[:len(body)-1], `,"data":[`...)
	for i, item := range items {
		encoded, err := encodeModel(item)
		if err != nil {
			return response{}, err
		}
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, encoded...)
	}
	return response{http.StatusOK, append(body, "]}"...)}, nil
}

// writeResponse ignores a write error, which means that the client has disconnected.
func (c *requestContext) writeResponse(result response) {
	header := c.writer.Header()
	header.Set("Cache-Control", "no-store")
	if len(result.Body) > 0 {
		header.Set("Content-Type", "application/json")
		header.Set("X-Content-Type-Options", "nosniff")
	}
	c.writer.WriteHeader(result.Status)
	_, _ = c.writer.Write(result.Body)
}

// toNullable returns nil for the zero value, so that it encodes as null.
func toNullable[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
