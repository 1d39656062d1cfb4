// Package safecsv formats CSV records whose cells a spreadsheet cannot interpret as formulas.
package safecsv

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// formulaStart also matches after a semicolon, tab or line break, where some locales and programs start a new cell.
// The padding excludes those separators, so that the apostrophe follows the last of them.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\v\f\x{85}\p{Z}"]*[-=+@－＝＋＠])`)

// FormatRecord returns one line of CSV. An apostrophe precedes whatever could start a formula.
func FormatRecord[T any](values []T) []byte {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = formulaStart.ReplaceAllString(formatValue(value), "$1'$2")
	}
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{cells}) // writing to a Buffer cannot fail
	return line.Bytes()
}

func formatValue(value any) string {
	switch value := value.(type) {
	case time.Time:
		if value.IsZero() {
			return ""
		}
		return value.UTC().Format("2006-01-02T15:04:05.000Z")
	case []string:
		return strings.Join(value, ",")
	}
	return fmt.Sprint(value)
}
