package loadtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// EventEncoder appends the JSON publish request of the event with this index to dst.
type EventEncoder func(dst []byte, index int) []byte

// appendBatch appends a batch request with events first to end-1.
func (encode EventEncoder) appendBatch(dst []byte, first, end int) []byte {
	dst = append(dst, `{"events":[`...)
	for index := first; index < end; index++ {
		dst = append(encode(dst, index), ',')
	}
	return append(dst[:len(dst)-1], "]}"...)
}

func formatEventsPath(tenant string) string { return "/v1/tenants/" + tenant + "/events" }
func formatBatchPath(tenant string) string  { return formatEventsPath(tenant) + "/batch" }

// StatusError is a publish response with a status other than 202.
type StatusError struct {
	Status int
	Body   []byte
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("status %d, expected 202: %.500s", e.Status, e.Body)
}

// GetStatus returns the status of the StatusError that err wraps, or 0 if there is none.
func GetStatus(err error) int {
	if statusErr, ok := errors.AsType[*StatusError](err); ok {
		return statusErr.Status
	}
	return 0
}

// postEvents sends one publish request. Unlike Client.TryRequest, it does not buffer the body of a 202.
func postEvents(client testbed.Client, path string, body []byte) error {
	request, err := http.NewRequest(http.MethodPost, client.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+client.Key)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		problem, _ := io.ReadAll(response.Body)
		return &StatusError{response.StatusCode, problem}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
