package safecsv

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"unicode"
)

// FuzzFormatRecord checks that encoding/csv reads each value back with only apostrophes added, and that no cell starts
// a formula, even in a program that also splits at semicolons, tabs or line breaks.
func FuzzFormatRecord(f *testing.F) {
	f.Add("=1+1", "a;\" -2\n@x")
	f.Add("\t\t=1", "a,\"b\"\r\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		values := []string{first, second}
		records, err := csv.NewReader(bytes.NewReader(FormatRecord(values))).ReadAll()
		if err != nil || len(records) != 1 || len(records[0]) != len(values) {
			t.Fatalf("got the records %q and the error %v, expected one record of 2 cells", records, err)
		}
		normalize := strings.NewReplacer("'", "", "\r", "").Replace // the reader converts CRLF
		for i, cell := range records[0] {
			if normalize(cell) != normalize(values[i]) {
				t.Errorf("cell %d is %q, expected %q", i, cell, values[i])
			}
			for part := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(";\t\r\n", r) }) {
				part = strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' })
				if strings.IndexAny(part, "=+-@") == 0 {
					t.Errorf("cell %d is %q, in which %q starts a formula", i, cell, part)
				}
			}
		}
	})
}
