package webhook

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/jsonindex"
)

// Encode returns the request body for event. If neither Envelope nor Canonical is set, it returns event.Data without copying it.
func (f BodyFormat) Encode(event *Event) []byte {
	if !f.Envelope {
		if f.Canonical {
			return f.appendData(make([]byte, 0, len(event.Data)), event)
		}
		return event.Data
	}

	// Members are sorted by name for any IDField, so the envelope is canonical if its data is.
	type member struct{ name, text string }
	members := [...]member{{name: "data"}, {f.IDField, event.ID}, {"timestamp", event.Timestamp}, {"type", event.Type}}
	slices.SortFunc(members[:], func(a, b member) int { return strings.Compare(a.name, b.name) })

	const emptyEnvelope = `{"data":,"":"","timestamp":"","type":""}`
	body := make([]byte, 0, len(emptyEnvelope)+len(event.Data)+len(f.IDField)+len(event.ID)+len(event.Timestamp)+len(event.Type))
	separator := byte('{')
	for _, member := range members {
		body = append(append(append(body, separator, '"'), member.name...), '"', ':')
		if member.name == "data" {
			body = f.appendData(body, event)
		} else {
			body, _ = jsontext.AppendQuote(body, member.text) // fails only on invalid UTF-8; validated values are ASCII
		}
		separator = ','
	}
	return append(body, '}')
}

func (f BodyFormat) appendData(dst []byte, event *Event) []byte {
	if f.Canonical {
		return jsonindex.AppendCanonical(dst, event.Data)
	}
	return append(dst, event.Data...)
}
