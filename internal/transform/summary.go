package transform

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/recapito/recapito/internal/jsonindex"
)

// Limits of a chat message, in UTF-16 code units after escaping. Each is within the strictest vendor's limit.
const (
	maxTitleLength = 150  // Slack's header block
	maxNameLength  = 100  // Discord allows 256
	maxValueLength = 1000 // Discord allows 1,024, and Slack 2,000 for name and value together
	maxFieldCount  = 20   // Discord allows 25
	// Teams allows 28 KB, and can count two bytes for each byte of the body. At up to 3 bytes for a code unit, this keeps
	// the body below 14,000 bytes. Discord allows 6,000 code units.
	maxTotalLength = 3000

	minValueLength = 20 // with less room, a field is omitted
	maxPathDepth   = 3  // deeper objects are shown as JSON
)

// summary is the content of a chat message. Its title and fields are escaped, truncated and never blank.
type summary struct {
	title  string
	fields []summaryField
	footer string // not escaped: event ids and timestamps contain no markup

	escape          func(string) string
	remainingLength int
	isIncomplete    bool
}

type summaryField struct{ name, value string }

// summarize lists the event's data as fields named by their paths, such as customer.email.
func summarize(event *Event, escape func(string) string) *summary {
	s := &summary{escape: escape, remainingLength: maxTotalLength, footer: event.ID + " · " + event.Timestamp}
	s.title = s.fitText(event.Type, maxTitleLength)
	s.addFields("", jsonindex.Parse(event.Data), 0)
	if s.isIncomplete {
		s.footer += " · more fields omitted"
	}
	return s
}

func (s *summary) addFields(path string, value jsonindex.Value, depth int) {
	if value.Kind() == '{' && depth < maxPathDepth && value.Len() > 0 {
		if depth > 0 {
			path += "."
		}
		for name, member := range value.Members() {
			if s.addFields(path+string(name.Unquoted()), member, depth+1); s.isIncomplete {
				break
			}
		}
		return
	}
	if len(s.fields) == maxFieldCount || s.remainingLength < maxNameLength+minValueLength {
		s.isIncomplete = true
		return
	}
	name := s.fitText(cmp.Or(path, "data"), maxNameLength)
	s.remainingLength -= countCodeUnits(name)
	text := s.fitText(formatValue(value), min(maxValueLength, s.remainingLength))
	s.remainingLength -= countCodeUnits(text)
	s.fields = append(s.fields, summaryField{name, text})
}

func formatValue(value jsonindex.Value) string {
	if value.Kind() == '"' {
		return string(value.Unquoted())
	}
	return string(jsonindex.AppendCanonical(nil, value.Raw()))
}

// mentionBreaker inserts a zero-width space, for Slack-compatible receivers that find mentions in any text.
var mentionBreaker = strings.NewReplacer("@everyone", "@\u200beveryone", "@here", "@\u200bhere", "@channel", "@\u200bchannel")

// fitText escapes text and limits the result to maxLength. It truncates before it escapes, so no escape sequence is split.
func (s *summary) fitText(text string, maxLength int) string {
	for runeCount := maxLength; ; {
		prefix := strings.Map(replaceControlCharacter, text[:findRuneOffset(text, int64(runeCount))])
		if findRuneOffset(text, int64(runeCount)) < len(text) {
			prefix += "…"
		} else if strings.TrimFunc(prefix, isInvisible) == "" { // vendors reject blank text
			prefix = strconv.Quote(prefix)
		}
		escaped := s.escape(mentionBreaker.Replace(prefix))
		length := countCodeUnits(escaped)
		if length <= maxLength {
			return escaped
		}
		runeCount = min(runeCount-1, runeCount*maxLength/length)
	}
}

func isInvisible(char rune) bool { return unicode.IsSpace(char) || unicode.Is(unicode.Cf, char) }

// replaceControlCharacter removes characters that reorder text, or take six bytes in JSON.
func replaceControlCharacter(char rune) rune {
	switch {
	case char == '\r':
		return -1
	case char != '\n' && char != '\t' && unicode.In(char, unicode.Cc, unicode.Bidi_Control):
		return unicode.ReplacementChar
	}
	return char
}

func countCodeUnits(text string) (count int) {
	for _, char := range text {
		count += utf16.RuneLen(char)
	}
	return count
}
