package webhook

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that is encoded in JSON as a string, such as "5s".
type Duration time.Duration

// String omits trailing zero units: "24h", not "24h0m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}

// ParseDuration is time.ParseDuration with a leading number of 24-hour days, as in "90d", "1.5d" or "1d12h".
func ParseDuration(text string) (time.Duration, error) {
	parse := time.ParseDuration
	if strings.Contains(text, "d") {
		parse = parseDays
	}
	parsed, err := parse(text)
	if err != nil {
		return 0, fmt.Errorf(`%.40q is not a duration; expected a value such as "500ms", "5s", "24h" or "7d"`, text)
	}
	return parsed, nil
}

var daysPattern = regexp.MustCompile(`^([-+]?)([0-9.]+)d([0-9.].*)?$`)

func parseDays(text string) (time.Duration, error) {
	match := daysPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, strconv.ErrSyntax
	}
	sign, dayCount, remainder := match[1], match[2], match[3]
	hours, err := time.ParseDuration(dayCount + "h")
	if err != nil || hours > math.MaxInt64/24 {
		return 0, strconv.ErrRange
	}
	return time.ParseDuration(sign + (24 * hours).String() + remainder)
}
