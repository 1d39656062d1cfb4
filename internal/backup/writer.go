package backup

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Writer writes an export file.
type Writer struct {
	buffer    *bufio.Writer
	encoder   *jsontext.Encoder
	lineCount int
}

// NewWriter writes the header to w. withHistory records whether the export includes finished events.
func NewWriter(w io.Writer, withHistory bool) (*Writer, error) {
	buffer := bufio.NewWriterSize(w, 256<<10)
	writer := &Writer{buffer: buffer, encoder: jsontext.NewEncoder(buffer)}
	return writer, writer.writeLine(line{Header: &header{Format: FormatVersion, CreatedAt: time.Now().UTC(), History: withHistory}})
}

// Write writes one record.
func (w *Writer) Write(record Record) error { return w.writeLine(line{Record: record}) }

// Close writes the trailer, without which a reader rejects the file as truncated, and flushes.
func (w *Writer) Close() error {
	return cmp.Or(w.writeLine(line{End: &trailer{Lines: w.lineCount}}), w.buffer.Flush())
}

func (w *Writer) writeLine(l line) error {
	w.lineCount++
	if err := json.MarshalEncode(w.encoder, &l); err != nil {
		return fmt.Errorf("write the export: %w", err)
	}
	return nil
}
