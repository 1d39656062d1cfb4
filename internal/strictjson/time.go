package strictjson

import (
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Descriptions of the accepted formats, for error messages.
const (
	TimeFormatHint     = `an RFC 3339 time with its zone, such as "2027-01-02T18:00:00Z"`
	DurationFormatHint = `a duration such as "500ms", "5s", "24h" or "7d"`
)

var errInvalidTime = errors.New("must be " + TimeFormatHint)

// ParseTime parses an RFC 3339 time. Unlike time.Parse, it accepts lower case and a space instead of the T, as the
// RFC allows and as SQL and Python write it.
func ParseTime(text string) (time.Time, error) {
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	return time.Parse(time.RFC3339, strings.ToUpper(text))
}

// unmarshalTime parses a JSON string with ParseTime. A null leaves target unchanged.
func unmarshalTime(value []byte, target *time.Time) error {
	if jsontext.Value(value).Kind() == 'n' {
		return nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return errInvalidTime
	}
	if *target, err = ParseTime(string(text)); err != nil {
		return errInvalidTime
	}
	return nil
}
