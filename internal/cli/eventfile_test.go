package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestReadEventsBuffersOneEventAtATime(t *testing.T) {
	t.Parallel()
	const limit, good = 16 << 10, 2000
	file := "[" + strings.Repeat(`{"type":"a","data":1},`+"\n", good) + `{"data":"` + strings.Repeat("x", 4*limit) + `"}]`
	read := 0
	for _, err := range readEvents(strings.NewReader(file), limit) {
		switch {
		case err == nil:
			read++
		case read == good && errors.Is(err, errEventTooLarge) && strings.HasPrefix(err.Error(), fmt.Sprint("line ", good+1)):
			return
		default:
			t.Fatalf("after %d events: %v", read, err)
		}
	}
	t.Errorf("read %d events, expected errEventTooLarge", read)
}

func TestReadEventsCountsLinesForEveryLineEnding(t *testing.T) {
	t.Parallel()
	const file = "{\"type\":\"a\",\n\"data\":1}\n\n{\"type\":\"a\",\n\"data\":?}\n"
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		var last error
		for _, err := range readEvents(strings.NewReader(strings.ReplaceAll(file, "\n", lineEnd)), len(file)*2) {
			last = err
		}
		if text := fmt.Sprint(last); !strings.HasPrefix(text, "line 4:") || !strings.HasSuffix(text, "(line 5, column 8)") {
			t.Errorf("with %q: %s", lineEnd, text)
		}
	}
}
