package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/textfile"
	"github.com/recapito/recapito/internal/webhook"
)

// eventJSONOptions accepts what the API accepts in data: duplicate object keys and unpaired surrogates.
var eventJSONOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// An eventRecord is an event and its line range in a file.
type eventRecord struct {
	event          client.NewEvent
	tenant         string // empty unless the event names one
	line, lastLine int
	size           int // bytes of JSON text
}

// A lineError is an error in the event that starts on line.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// readEvents streams the events of a file, which is a sequence of JSON values, each an event or an array of events.
// It stops after yielding an error.
func readEvents(file io.Reader, maxEventBytes int) iter.Seq2[eventRecord, error] {
	return func(yield func(eventRecord, error) bool) {
		text := &lineCounter{source: textfile.NewReader(file), limit: maxEventBytes, line: 1}
		decoder := jsontext.NewDecoder(text, eventJSONOptions...)
		for {
			record, err := readNextRecord(decoder, text)
			if errors.Is(err, io.EOF) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func readNextRecord(decoder *jsontext.Decoder, text *lineCounter) (eventRecord, error) {
	for isAtArrayBracket(decoder) {
		if _, err := decoder.ReadToken(); err != nil {
			return eventRecord{}, text.locateError(err)
		}
		text.advance(decoder.InputOffset())
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return eventRecord{}, text.locateError(err)
	}
	r := eventRecord{size: len(value), line: text.advance(decoder.InputOffset() - int64(len(value)))}
	r.lastLine = text.advance(decoder.InputOffset())
	if r.tenant, r.event, err = parseEvent(value); err != nil {
		return r, &lineError{r.line, err}
	}
	return r, nil
}

// isAtArrayBracket reports whether the next token opens or closes a top-level array.
func isAtArrayBracket(decoder *jsontext.Decoder) bool {
	if decoder.StackDepth() == 0 {
		return decoder.PeekKind() == '['
	}
	return decoder.PeekKind() == ']'
}

func parseEvent(value jsontext.Value) (tenant string, _ client.NewEvent, _ error) {
	if value.Kind() != '{' {
		return "", client.NewEvent{}, fmt.Errorf(`%.30s is not an event; expected an object such as {"type": "order.paid", "data": {}}`, value)
	}
	if !utf8.Valid(value) {
		return "", client.NewEvent{}, errNotUTF8
	}
	event := webhook.ParseTenantEvent(normalizeLineEndings(value.Clone()))
	err := event.ParseErr
	if apiErr, ok := errors.AsType[*apperr.Error](err); ok && apiErr.Field == "events" {
		err = errors.New("this is the body of a batch request; pass only its array, as in `jq .events FILE | recapito publish --file -`")
	}
	return event.Tenant, client.NewEvent{
		Type: event.Type, Data: event.Data.Bytes(), ID: event.ID, IdempotencyKey: event.IdempotencyKey,
		Timestamp: event.Timestamp, Tags: event.Tags, OrderingKey: event.OrderingKey, DeliverAt: event.DeliverAt,
	}, err
}

var (
	errNotUTF8       = errors.New("the text is not UTF-8; save the file as UTF-8")
	errEventTooLarge = fmt.Errorf("the event exceeds the limit of %d MiB, or a closing quote or bracket is missing", maxInputBytes>>20)
)

// A lineCounter buffers the decoder's read-ahead, to convert byte offsets to line and column numbers.
type lineCounter struct {
	source   io.Reader
	limit    int
	buffered bytes.Buffer // the input from offset onward
	offset   int64
	line     int
	column   int // runes since the start of the line
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.buffered.Len() > c.limit {
		return 0, errEventTooLarge
	}
	n, err := c.source.Read(p)
	c.buffered.Write(p[:n])
	return n, err
}

// advance consumes the buffer up to offset, and returns the line number there.
func (c *lineCounter) advance(offset int64) int {
	consumed := c.buffered.Next(int(max(offset-c.offset, 0)))
	c.offset += int64(len(consumed))
	if ends := bytes.Count(consumed, []byte("\n")) + bytes.Count(consumed, []byte("\r")); ends > 0 {
		c.line += ends - bytes.Count(consumed, []byte("\r\n"))
		c.column, consumed = 0, consumed[bytes.LastIndexAny(consumed, "\r\n")+1:]
	}
	c.column += utf8.RuneCount(consumed)
	return c.line
}

// locateError adds a line number to a decoder error. It reports the line where the event starts, because a missing
// bracket is detected only later.
func (c *lineCounter) locateError(err error) error {
	rest := bytes.TrimLeft(c.buffered.Bytes(), ", \t\r\n")
	ended, binary := len(rest) == 0, bytes.IndexByte(rest, 0) >= 0
	start := c.offset + int64(c.buffered.Len()-len(rest))
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if malformed {
		start = min(start, syntax.ByteOffset)
	}
	line := c.advance(start)
	pathErr, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, errEventTooLarge):
		return &lineError{line, errEventTooLarge}
	case unreadable:
		return pathErr
	case !malformed:
		return err
	case binary:
		return &lineError{line, errNotUTF8}
	case errors.Is(err, io.ErrUnexpectedEOF) && ended:
		return &lineError{line, errors.New("the file ends before its array is closed with ]")}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &lineError{line, errors.New("the file ends within this event; a closing quote or bracket is missing")}
	default:
		c.advance(syntax.ByteOffset)
		return &lineError{line, fmt.Errorf("not valid JSON: %w (line %d, column %d)", syntax.Err, c.line, c.column+1)}
	}
}
