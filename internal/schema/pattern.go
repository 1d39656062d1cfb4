package schema

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The contents of character classes for ECMA-262's \s and \S. RE2's \s has only five ASCII characters.
const (
	whitespaceRanges    = `\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}-\x{FEFF}`
	nonWhitespaceRanges = `\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
		`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`
)

var (
	// patternToken matches one escape sequence, one class delimiter or one character.
	patternToken = regexp.MustCompile(`(?s)\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]+\}` +
		`|\\c[A-Za-z]|\\[pP]\{\w+=\w+\}|\\Q.*?\\E|\\.|\[:\^?[a-z]+:\]|\[\^?\]\]|\[\^?\]|.`)
	propertyPrefix = regexp.MustCompile(`\{(General_Category|gc|Script|sc)=`)
	backtracking   = regexp.MustCompile(`^(\(\?<?[=!]|\\[1-9k])`)
	dotAllFlag     = regexp.MustCompile(`\(\?[imU]*s`)
)

// pattern is a translated regular expression. String returns its source, for error messages.
type pattern struct {
	*regexp.Regexp
	source string
}

func (p *pattern) String() string { return p.source }

// compilePattern compiles an ECMA-262 regular expression to RE2, which matches in linear time.
// It also accepts RE2's own syntax, which stored schemas may use.
func compilePattern(source string) (jsonschema.Regexp, error) {
	compiled, err := regexp.Compile(translatePattern(source))
	if err == nil {
		return &pattern{compiled, source}, nil
	}
	if original, err := regexp.Compile(source); err == nil {
		return original, nil
	}
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok && backtracking.MatchString(syntaxErr.Expr) {
		return nil, errors.New(`lookaround and backreferences are not supported; combine patterns with allOf and not instead`)
	}
	return nil, err
}

func translatePattern(source string) string {
	inClass, keepsDot := false, dotAllFlag.MatchString(source)
	return patternToken.ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token[0] == '\\':
			return translateEscape(token, inClass)
		case inClass:
			inClass = !strings.HasSuffix(token, "]") || strings.HasPrefix(token, "[:")
		case token == "[":
			inClass = true
		case token == "[]":
			return `[^\x00-\x{10FFFF}]`
		case token == "[^]":
			return `(?s:.)`
		case token == "." && !keepsDot:
			return `[^\n\r\x{2028}\x{2029}]`
		}
		return token
	})
}

func translateEscape(escape string, inClass bool) string {
	switch {
	case escape == `\s`:
		return formatClass(whitespaceRanges, inClass)
	case escape == `\S`:
		return formatClass(nonWhitespaceRanges, inClass)
	case escape == `\b` && inClass:
		return `\x08`
	case len(escape) <= len(`\d`):
		return escape
	case escape[1] == 'c':
		return fmt.Sprintf(`\x%02X`, escape[2]%32)
	case escape[1] == 'u':
		return fmt.Sprintf(`\x{%X}`, parseUnicodeEscape(escape))
	case escape[1] == 'Q':
		return escape
	}
	return propertyPrefix.ReplaceAllLiteralString(escape, "{")
}

func formatClass(ranges string, inClass bool) string {
	if inClass {
		return ranges
	}
	return "[" + ranges + "]"
}

// parseUnicodeEscape parses \uXXXX, \u{X} or a surrogate pair. An overflow yields a value that RE2 rejects.
func parseUnicodeEscape(escape string) rune {
	parseHex := func(digits string) rune {
		value, _ := strconv.ParseInt(strings.Trim(digits, "{}"), 16, 32)
		return rune(value)
	}
	if high, low, isPair := strings.Cut(escape[len(`\u`):], `\u`); isPair {
		return utf16.DecodeRune(parseHex(high), parseHex(low))
	}
	return parseHex(escape[len(`\u`):])
}
