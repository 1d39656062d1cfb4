package record

import (
	"slices"

	"github.com/recapito/recapito/internal/webhook"
)

// Limits of a stored attempt history.
const (
	MaxAttemptsKept   = 100 // the first and the latest; redrives can add any number
	lastResponsesKept = 3   // in addition to the first
	urlBytesKept      = 512

	historyLengthSize = 3
	commonURLPrefix   = "https://"
)

// AppendHistory encodes the attempts followed by their response bodies, so that truncation erases the bodies.
func AppendHistory(p Encoder, attempts []webhook.Attempt) Encoder {
	if excess := len(attempts) - MaxAttemptsKept; excess > 0 {
		attempts = slices.Delete(attempts, 1, 1+excess)
	}
	start := len(p)
	p = p.Uint(historyLengthSize, 0)
	previous := webhook.Attempt{URL: commonURLPrefix}
	for _, a := range attempts {
		a.URL = a.URL[:min(len(a.URL), urlBytesKept)] // it is ASCII
		p = p.Varint(int64(a.Number)).Time(a.StartedAt).Varint(a.DurationMS).Varint(int64(a.StatusCode)).
			delta(previous.URL, a.URL).delta(previous.Error, a.Error)
		previous = a
	}
	p[:start].Uint(historyLengthSize, int64(len(p)-start-historyLengthSize))
	for i, a := range attempts {
		if a.Response != "" && (i == 0 || i >= len(attempts)-lastResponsesKept) {
			p = p.Varint(int64(i)).VarText(a.Response)
		}
	}
	return p
}

// DecodeHistory is the inverse of AppendHistory.
func DecodeHistory(history string) []webhook.Attempt {
	attempts := []webhook.Attempt{}
	if history == "" {
		return attempts
	}
	responses := Decoder(history)
	a := webhook.Attempt{URL: commonURLPrefix}
	for u := Decoder(responses.Text(historyLengthSize)); u.More(); attempts = append(attempts, a) {
		a = webhook.Attempt{
			Number: int(u.Varint()), StartedAt: u.Time(), DurationMS: u.Varint(), StatusCode: int(u.Varint()),
			URL: u.delta(a.URL), Error: u.delta(a.Error),
		}
	}
	for responses.More() {
		i := responses.Varint()
		attempts[i].Response = responses.VarText()
	}
	return attempts
}

// Limits of the delivery record, which an import must check.
const (
	MaxAttemptCount = 1<<24 - 1
	// MaxHistoryErrorBytes is half the range of the history's length field, which leaves space for later attempts.
	// Errors are the only part of a history that AppendHistory does not truncate.
	MaxHistoryErrorBytes = 1 << (8*historyLengthSize - 1)
)
