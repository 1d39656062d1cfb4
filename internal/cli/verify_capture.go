package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A capturedRequest is the headers and the body of a recorded HTTP request.
type capturedRequest struct {
	header http.Header
	body   []byte
}

var requestLinePattern = regexp.MustCompile(`^[A-Z]+ \S+( HTTP/[\d.]+)?$`)

// parseCapture parses a raw HTTP request. Unlike net/http, it treats the request line as optional and accepts a body
// whose length differs from Content-Length, so that verify can report the difference.
func parseCapture(text []byte) (capturedRequest, error) {
	c := capturedRequest{header: http.Header{}}
	lineEnd := []byte("\n")
	if first, _, _ := bytes.Cut(bytes.TrimSpace(text), lineEnd); bytes.ContainsRune(bytes.TrimSpace(first), '\r') {
		lineEnd = []byte("\r") // some terminals and editors save CR alone
	}
	for number := 1; len(text) > 0; number++ {
		var raw []byte
		raw, text, _ = bytes.Cut(text, lineEnd)
		switch line := strings.TrimSpace(string(raw)); {
		case line == "" && len(c.header) > 0:
			c.body = text
			c.trimPadding()
			return c, nil
		case line == "" || len(c.header) == 0 && requestLinePattern.MatchString(line):
		default:
			if !c.addHeader(line) {
				return c, fmt.Errorf("line %d is not a header; expected headers, an empty line and the body, or else --header and --body", number)
			}
		}
	}
	if len(c.header) == 0 {
		return c, errors.New("the captured request is empty")
	}
	return c, errors.New("the captured request has no body; expected an empty line between the headers and the body")
}

func (c *capturedRequest) addHeader(line string) bool {
	name, value, found := strings.Cut(line, ":")
	if name = strings.TrimSpace(name); !found || !httpguts.ValidHeaderFieldName(name) {
		return false
	}
	c.header.Add(name, strings.TrimSpace(value))
	return true
}

// contentLength returns the value of Content-Length, and whether it is present and valid.
func (c *capturedRequest) contentLength() (int, bool) {
	length, err := strconv.Atoi(c.header.Get("Content-Length"))
	return length, err == nil && length >= 0
}

// trimPadding removes whitespace beyond Content-Length, such as a trailing newline added by an editor.
func (c *capturedRequest) trimPadding() {
	if length, ok := c.contentLength(); ok && length < len(c.body) && len(bytes.TrimSpace(c.body[length:])) == 0 {
		c.body = c.body[:length]
	}
}
