package dispatcher

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// A connection is reusable only after its response body is drained. Above this size, reconnecting is cheaper.
	maxDrainedBytes = 64 << 10
	// The status code determines the result, so reading a slow body stops after this timeout.
	responseBodyTimeout = time.Second
)

var responseBufferPool = sync.Pool{New: func() any { return new([webhook.MaxResponseBytes]byte) }}

// readResponse classifies response by status code, keeps the first webhook.MaxResponseBytes of its body, and closes it.
func readResponse(response *http.Response, settings *webhook.Settings) Result {
	var result Result
	result.StatusCode = response.StatusCode
	result.Response = readResponseBody(response)
	if settings.IsSuccessStatus(response.StatusCode) {
		return result
	}
	result.Error = "the endpoint returned " + egress.FormatStatus(response.StatusCode) + egress.DescribeRedirect(response)
	if response.StatusCode/100 == 2 {
		result.Error += ", which is not in success_statuses"
	}
	result.RetryAfter = egress.ParseRetryAfter(response.Header, time.Now())
	return result
}

func readResponseBody(response *http.Response) string {
	body := response.Body
	closeBody := func() { _ = body.Close() }
	// After a 101 the body is the raw connection, to which the attempt's deadline no longer applies.
	if response.ContentLength == 0 || response.StatusCode == http.StatusSwitchingProtocols {
		closeBody()
		return ""
	}
	// http.Transport allows Close concurrently with Read; Close aborts the Read.
	bodyTimer := time.AfterFunc(responseBodyTimeout, closeBody)
	defer func() {
		if bodyTimer.Stop() {
			closeBody()
		}
	}()

	buffer, _ := responseBufferPool.Get().(*[webhook.MaxResponseBytes]byte)
	defer responseBufferPool.Put(buffer)
	size, err := io.ReadFull(body, buffer[:])
	if err == nil && response.ContentLength <= maxDrainedBytes {
		_, _ = io.CopyN(io.Discard, body, maxDrainedBytes)
	}
	text := strings.ToValidUTF8(string(buffer[:size]), "\uFFFD")
	if len(text) > webhook.MaxResponseBytes { // U+FFFD takes 3 bytes
		text = strings.ToValidUTF8(text[:webhook.MaxResponseBytes], "")
	}
	return text
}
