package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// escapeLine makes untrusted text safe to print on one terminal line. Control characters, line separators and
// bidirectional overrides become JSON escapes.
func escapeLine(text string) string { return escape(text, "") }

// escapeBlock is escapeLine for multi-line text: it keeps newlines and tabs. Valid JSON stays valid, with the same value.
func escapeBlock(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, allowed string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, char := range text { // an invalid UTF-8 byte decodes as U+FFFD
		switch {
		case !needsEscape(char) || strings.ContainsRune(allowed, char):
			safe.WriteRune(char)
		case char == '\n':
			safe.WriteString(`\n`)
		default:
			fmt.Fprintf(&safe, `\u%04x`, char)
		}
	}
	return safe.String()
}

func needsEscape(char rune) bool {
	return unicode.IsControl(char) || char > unicode.MaxLatin1 && unicode.In(char, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
