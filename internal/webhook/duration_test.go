package webhook

import (
	"strings"
	"testing"
	"time"
)

func TestParseDurationAcceptsDays(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for text, expected := range map[string]time.Duration{
		"90d": 90 * day, "1.5d": 36 * time.Hour, "1d12h30m": day + 750*time.Minute, "0d": 0, "-1d1h": -25 * time.Hour,
		"106751d": 106751 * day, "500ms": 500 * time.Millisecond,
	} {
		var actual Duration
		if err := actual.UnmarshalText([]byte(text)); err != nil || time.Duration(actual) != expected {
			t.Errorf("%s: got %v, %v; expected %v", text, actual, err, expected)
		}
	}
	for _, text := range []string{"", "d", ".d", "7", "7 d", "7days", "1h1d", "1d1d", "1d-1h", "1d0", "1e3d", "106752d", "106751d24h", "1w"} {
		if actual, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), `"7d"`) {
			t.Errorf("%q: got %v, %v; expected an error with examples", text, actual, err)
		}
	}
}
