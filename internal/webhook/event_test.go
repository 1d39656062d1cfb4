package webhook

import (
	"testing"
	"time"
)

func TestFormatTimestampHasAtLeastMillisecondPrecision(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]string{
		"2027-01-02T19:00:00+01:00":   "2027-01-02T18:00:00.000Z",
		"2027-01-02T18:00:00.12Z":     "2027-01-02T18:00:00.120Z",
		"9999-12-31T23:59:59.999Z":    "9999-12-31T23:59:59.999Z",
		"2027-01-02T18:00:00.123456Z": "2027-01-02T18:00:00.123456Z",
	} {
		parsed, err := time.Parse(time.RFC3339, input)
		if got := FormatTimestamp(parsed); err != nil || got != expected {
			t.Errorf("%s: got %s, expected %s (%v)", input, got, expected, err)
		}
	}
}
