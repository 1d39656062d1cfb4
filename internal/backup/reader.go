package backup

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/strictjson"
)

const maxLineBytes = 512 << 20

// Read calls handle with each record of an export file, and stops at the first error, to which it adds the line number.
func Read(r io.Reader, handle func(Record) error) error {
	reader := reader{handle: handle}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := reader.readLine(lines.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch {
	case lines.Err() != nil:
		return fmt.Errorf("read the export: %w", lines.Err())
	case reader.lineCount == 0:
		return errors.New("the file is empty")
	case !reader.sawTrailer:
		return fmt.Errorf("the export is truncated: it has %d lines and no end record", reader.lineCount)
	}
	return nil
}

type reader struct {
	handle     func(Record) error
	lineCount  int
	sawTrailer bool
}

func (r *reader) readLine(text []byte) error {
	var l line
	err := json.Unmarshal(text, &l)
	if r.lineCount == 0 && l.Header == nil {
		return errors.New("this is not a Recapito export")
	} else if err != nil {
		return describeJSONError(err)
	}
	r.lineCount++
	switch {
	case r.sawTrailer:
		return errors.New("there is more after the end of the export")
	case l.countRecords() > 1:
		return fmt.Errorf("the export is corrupt: this line has %d records; expected one", l.countRecords())
	case l.Header != nil && l.Header.Format > FormatVersion:
		return fmt.Errorf("the export has format %d, written by a newer Recapito; this one reads format %d, so upgrade it",
			l.Header.Format, FormatVersion)
	case l.Header != nil:
		return nil
	case l.Record != Record{}:
		return r.handle(l.Record)
	case l.End == nil:
		return errors.New("unknown record type; expected document, tenant, subscription, event, idempotency_record, usage, tombstone or end")
	case l.End.Lines != r.lineCount-1:
		return fmt.Errorf("the export had %d lines before its end, and this file has %d", l.End.Lines, r.lineCount-1)
	}
	r.sawTrailer = true
	return nil
}

// countRecords returns how many of l's fields are set, including the header and the trailer.
func (l *line) countRecords() (count int) {
	for _, field := range reflect.ValueOf(l.Record).Fields() {
		if !field.IsNil() {
			count++
		}
	}
	if l.Header != nil {
		count++
	}
	if l.End != nil {
		count++
	}
	return count
}

// describeJSONError replaces the JSON library's messages, which name Go types.
func describeJSONError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the export is truncated in this line")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the export is corrupt: this line is not valid JSON at byte %d", syntax.ByteOffset+1)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		return fmt.Errorf("the export is corrupt: %s has the wrong type or format", strictjson.FieldName(semantic.JSONPointer))
	}
	return errors.New("the export is corrupt: this line is not a JSON object")
}
