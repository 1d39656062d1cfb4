package cli

import (
	"bytes"
	"errors"
	"testing"
)

// FuzzReadEvents checks that every event and error has a line number within the file, in ascending order.
func FuzzReadEvents(f *testing.F) {
	f.Add([]byte("\uFEFF{\"type\":\"a\",\"data\":1}\r\n[{\"type\":\"b\",\n\"data\":{}},\r{\"type\":"))
	f.Fuzz(func(t *testing.T, file []byte) {
		previousLine, lineCount := 1, 1+bytes.Count(file, []byte("\n"))+bytes.Count(file, []byte("\r"))
		for record, err := range readEvents(bytes.NewReader(file), maxInputBytes) {
			line := record.line
			if lineErr, ok := errors.AsType[*lineError](err); ok {
				line = lineErr.line
			}
			if line < previousLine || line > lineCount {
				t.Fatalf("got line %d with the error %v, expected %d to %d", line, err, previousLine, lineCount)
			}
			previousLine = line
		}
	})
}

// FuzzParseCapture checks that an accepted capture has a header, and a body from within the text.
func FuzzParseCapture(f *testing.F) {
	f.Add([]byte("POST /hook HTTP/1.1\r\nContent-Length: 2\r\nX-Webhook-Id: a\r\n\r\n{}\r\n"))
	f.Add([]byte("Content-Length: -1\r\r{}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if request, err := parseCapture(text); err == nil && (len(request.header) == 0 || !bytes.Contains(text, request.body)) {
			t.Errorf("got the headers %v and the body %q", request.header, request.body)
		}
	})
}
