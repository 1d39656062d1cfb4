// Package textmatch searches for a substring, ignoring case.
package textmatch

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Matcher searches for one text. It reuses its buffers, so it is not safe for concurrent use.
type Matcher struct {
	text              []byte // case-folded
	isASCII           bool
	folded, unescaped []byte
}

// New returns a Matcher for text.
func New(text string) *Matcher {
	isASCII := !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	return &Matcher{text: appendFolded(nil, []byte(text)), isASCII: isASCII}
}

// Match reports whether data contains the text.
func (m *Matcher) Match(data []byte) bool {
	if m.isASCII {
		m.folded = foldASCII(m.folded, data)
	} else {
		m.folded = appendFolded(m.folded[:0], data)
	}
	return bytes.Contains(m.folded, m.text)
}

// MatchJSON is Match, but also finds the text where the document has escape sequences, such as \u00e9 for é.
func (m *Matcher) MatchJSON(document []byte) bool {
	if m.Match(document) {
		return true
	} else if bytes.IndexByte(document, '\\') < 0 {
		return false
	}
	m.unescaped = appendUnescaped(m.unescaped[:0], document)
	return m.Match(m.unescaped)
}

// foldASCII overwrites buffer with data, with A to Z in lower case. It converts 8 bytes at a time.
func foldASCII(buffer, data []byte) []byte {
	const eachByte, wordSize = 0x0101010101010101, 8
	buffer = slices.Grow(buffer[:0], len(data)+wordSize)[:len(data)+wordSize]
	copy(buffer, data)
	for rest := buffer; len(rest) >= wordSize; rest = rest[wordSize:] {
		word := binary.LittleEndian.Uint64(rest)
		low := word & (0x7f * eachByte)
		// The high bit of a byte is set if it is at least A, at most Z, and ASCII.
		isUpper := (low + (0x80-'A')*eachByte) &^ (low + (0x7f-'Z')*eachByte) &^ word & (0x80 * eachByte)
		binary.LittleEndian.PutUint64(rest, word|isUpper>>2)
	}
	return buffer[:len(data)]
}

func appendFolded(folded, data []byte) []byte {
	for i := 0; i < len(data); {
		if c := data[i]; c < utf8.RuneSelf {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			folded, i = append(folded, c), i+1
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		folded, i = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r))), i+size // ToUpper merges σ and ς
	}
	return folded
}

func appendUnescaped(unescaped, document []byte) []byte {
	const escapeLetters, escapedBytes, unicodeEscapeSize = "bfnrt", "\b\f\n\r\t", len(`\u0000`)
	for {
		start := bytes.IndexByte(document, '\\')
		if start < 0 || start == len(document)-1 {
			return append(unescaped, document...)
		}
		unescaped, document = append(unescaped, document[:start]...), document[start:]
		r, ok := parseUnicodeEscape(document)
		if !ok {
			c := document[1]
			if i := strings.IndexByte(escapeLetters, c); i >= 0 {
				c = escapedBytes[i]
			}
			unescaped, document = append(unescaped, c), document[2:]
			continue
		}
		document = document[unicodeEscapeSize:]
		if low, ok := parseUnicodeEscape(document); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			r, document = utf16.DecodeRune(r, low), document[unicodeEscapeSize:]
		}
		unescaped = utf8.AppendRune(unescaped, r)
	}
}

func parseUnicodeEscape(text []byte) (rune, bool) {
	digits, ok := bytes.CutPrefix(text, []byte(`\u`))
	if !ok || len(digits) < 4 {
		return 0, false
	}
	code, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code), err == nil
}
