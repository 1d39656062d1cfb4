package cli

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, expected := range map[string]string{
		"90m":                       "2027-01-10T09:30:00Z",
		"7d":                        "2027-01-03T11:00:00Z",
		"2027-01-02":                "2027-01-01T23:00:00Z",
		"2027-01-02 18:00":          "2027-01-02T17:00:00Z",
		"2027-01-02 18:00:05":       "2027-01-02T17:00:05Z",
		"2027-01-02T18:00:00-05:00": "2027-01-02T23:00:00Z",
		"01/02/2027":                "",
		"-2h":                       "",
		"7":                         "",
		"0001-01-01T00:00:00Z":      "", // the zero time would mean unbounded
	} {
		parsed, err := parseTime(text, now, intoPast)
		if got := parsed.UTC().Format(time.RFC3339); (err != nil) != (expected == "") || err == nil && got != expected {
			t.Errorf("%s: got %s and %v, expected %q", text, got, err, expected)
		}
	}
}

func TestExpandForwardURL(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]string{
		"3000":                "http://localhost:3000",
		":3000/hooks":         "http://localhost:3000/hooks",
		"127.0.0.1:3000":      "http://127.0.0.1:3000",
		"https://app.test/in": "https://app.test/in",
	} {
		if got := expandForwardURL(input); got != expected {
			t.Errorf("%s: got %s, expected %s", input, got, expected)
		}
	}
}
