package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

var formatFuncs = template.FuncMap{
	"formatNumber":           formatNumber,
	"formatInt64":            humanize.Comma,
	"formatCount":            formatCount,
	"formatBytes":            formatBytes,
	"formatMillis":           func(ms int64) string { return formatMillis(float64(ms)) },
	"formatRelativeTime":     func(t time.Time) string { return formatRelativeTime(t, time.Now()) },
	"formatUTC":              formatUTC,
	"formatRFC3339":          func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"capitalize":             capitalize,
	"formatSentence":         formatSentence,
	"summarizeError":         func(failure string) string { return capitalize(strings.TrimPrefix(failure, "the endpoint returned ")) },
	"isFuture":               func(t time.Time) bool { return t.After(time.Now()) },
	"statusText":             http.StatusText,
	"toLower":                strings.ToLower,
	"renderIcon":             renderIcon,
	"highlightJSON":          highlightJSON,
	"getBadge":               getBadge,
	"getEndpointTitle":       getEndpointTitle,
	"isTransformError":       isTransformError,
	"getTroubleshootingHint": getTroubleshootingHint,
	"renderMarkdown":         renderMarkdown,
	"dict":                   dict,
}

func formatUTC(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func formatNumber(n int) string { return humanize.Comma(int64(n)) }

// formatCount formats n with a pluralized noun: "1 dead letter", "2,500 dead letters".
func formatCount(n int, noun string) string {
	if n != 1 {
		if stem, ok := strings.CutSuffix(noun, "ry"); ok {
			noun = stem + "rie"
		}
		noun += "s"
	}
	return formatNumber(n) + " " + noun
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func formatMillis(ms float64) string {
	if ms >= 1000 {
		return humanize.FtoaWithDigits(ms/1000, 1) + " s"
	}
	if ms < 10 {
		return humanize.FtoaWithDigits(ms, 1) + " ms"
	}
	return fmt.Sprintf("%.0f ms", ms)
}

const day = 24 * time.Hour

var relativeTimeUnits = []humanize.RelTimeMagnitude{
	{D: time.Minute, Format: "%d s", DivBy: time.Second},
	{D: time.Hour, Format: "%d min", DivBy: time.Minute},
	{D: 2 * day, Format: "%d h", DivBy: time.Hour},
	{D: 1<<63 - 1, Format: "%d days", DivBy: day},
}

func formatRelativeTime(t, now time.Time) string {
	span := humanize.CustomRelTime(t, now, "", "", relativeTimeUnits)
	switch {
	case now.Sub(t).Abs() < time.Second:
		return "now"
	case t.After(now):
		return "in " + span
	default:
		return span + " ago"
	}
}

func capitalize(text any) string {
	plain := fmt.Sprint(text)
	first, size := utf8.DecodeRuneInString(plain)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + plain[size:]
}

// formatSentence capitalizes an error message and appends a period. A leading field name, such as event_types, keeps its case.
func formatSentence(text string) string {
	if word, _, _ := strings.Cut(text, " "); !strings.ContainsAny(word, "_.[") && word != "url" {
		text = capitalize(text)
	}
	if strings.HasSuffix(text, "?") || strings.HasSuffix(text, ".") {
		return text
	}
	return cmp.Or(text, "Unknown") + "."
}

// dict builds a map from key-value pairs, to pass named parameters to a template.
func dict(pairs ...any) map[any]any {
	named := make(map[any]any, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		named[pairs[i]] = pairs[i+1]
	}
	return named
}
