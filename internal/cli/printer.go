package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/webhook"
)

// A printer writes results to stdout and diagnostics to stderr. Its methods escape their input, except write and colorize.
type printer struct {
	json     bool
	terminal bool
	// err is the first error from encoding or writing a result, such as a full disk.
	err error

	bar *progressbar.ProgressBar
}

func newPrinter(asJSON bool) *printer { return &printer{json: asJSON, terminal: isTerminal(os.Stdout)} }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// write writes text that is already escaped to stdout.
func (p *printer) write(escaped string) {
	if p.err == nil {
		_, p.err = os.Stdout.WriteString(escaped)
	}
}

// printf prints one line of the result.
func (p *printer) printf(format string, args ...any) {
	p.write(escapeLine(fmt.Sprintf(format, args...)) + "\n")
}

// logf prints one diagnostic line to stderr.
func (p *printer) logf(format string, args ...any) {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(os.Stderr, escapeLine(fmt.Sprintf(format, args...)))
}

// printResult prints value as JSON with --json, and otherwise calls printText.
func (p *printer) printResult(value any, printText func()) error {
	if p.json {
		p.write(p.encodeJSON(value, "  ") + "\n")
	} else {
		printText()
	}
	return p.err
}

// printChange reports a change that has no response body, such as printChange("deleted", "subscription", id).
func (p *printer) printChange(verb, noun, id string) error {
	return p.printResult(map[string]string{"id": id, "result": verb}, func() { p.printf("%s %s %s.", capitalize(verb), noun, id) })
}

// encodeJSON uses encoding/json, as package client does, which preserves the number and string literals in event data.
func (p *printer) encodeJSON(value any, indent string) string {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil && p.err == nil {
		p.err = err
	}
	return escapeBlock(strings.TrimSuffix(encoded.String(), "\n"))
}

// printFields prints aligned label and value pairs, and omits those with an empty value.
func (p *printer) printFields(pairs ...any) {
	const labelWidth = 16
	for i := 0; i < len(pairs); i += 2 {
		if value := p.formatCell(pairs[i+1]); value != "" {
			p.write(p.colorize(text.Faint, fmt.Sprintf("%-*s", labelWidth, pairs[i])) + value + "\n")
		}
	}
}

func (p *printer) printHeading(title string) {
	p.write("\n" + p.colorize(text.Bold, escapeLine(title)) + "\n")
}

// printJSONSection prints indented JSON under a heading, unless value is nil.
func (p *printer) printJSONSection(title string, value json.RawMessage) {
	if value != nil {
		p.printHeading(title)
		p.write(p.encodeJSON(value, "  ") + "\n")
	}
}

// colorize colours escaped text if stdout is a terminal, unless NO_COLOR or TERM disables colour.
func (p *printer) colorize(color text.Color, escaped string) string {
	if !p.terminal {
		return escaped
	}
	return color.Sprint(escaped)
}

// A state is a status value that is printed in its colour from stateColors.
type state string

var stateColors = map[state]text.Color{
	"active": text.FgGreen, "healthy": text.FgGreen, "delivered": text.FgGreen, "up": text.FgGreen,
	"paused": text.FgYellow, "failing": text.FgYellow, "pending": text.FgYellow, "throttling": text.FgYellow, "blocked": text.FgYellow,
	"disabled": text.FgRed, "down": text.FgRed, "dead": text.FgRed, "failed": text.FgRed, "refusing": text.FgRed,
}

// formatCell formats and escapes value: human-readable on a terminal, machine-readable otherwise.
func (p *printer) formatCell(value any) string {
	switch value := value.(type) {
	case state:
		if color, ok := stateColors[value]; ok {
			return p.colorize(color, string(value))
		}
	case time.Time:
		return p.formatTime(value)
	case []string:
		return escapeLine(strings.Join(value, ","))
	case int:
		if p.terminal {
			return humanize.Comma(int64(value))
		}
	}
	return escapeLine(fmt.Sprint(value))
}

func (p *printer) formatTime(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case p.terminal:
		return t.Local().Format(time.DateTime)
	default:
		return t.UTC().Format(time.RFC3339)
	}
}

// formatCount returns a string such as "1 event" or "2,500 events".
func formatCount(count int, noun string) string {
	return humanize.Comma(int64(count)) + " " + english.PluralWord(count, noun, "")
}

func capitalize(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// formatDuration omits zero units: "1h", not "1h0m0s".
func formatDuration(d client.Duration) string { return webhook.Duration(d).String() }
