// Package transform computes a request body from an event: with a CEL expression, with a preset for a well-known
// receiver, or as a form. Subscribers write the expressions, so each runs under the filters' cost meter and a size limit.
package transform

import (
	"fmt"

	"github.com/recapito/recapito/internal/filter"
)

// Event is the input of a transformation. Its Data is valid JSON.
type Event = filter.Variables

// Error is the failure of a transformation. Line and Column are 0 unless it has a position in an expression.
// Message contains no event data, because it is stored with the delivery and outlives an erasure.
type Error struct {
	Line, Column int
	Message      string
}

// ErrorPrefix starts the text of every Error, and so identifies one in a stored attempt.
const ErrorPrefix = "the transformation failed"

func (e *Error) Error() string {
	if e.Line == 0 {
		return ErrorPrefix + ": " + e.Message
	}
	return fmt.Sprintf("%s at line %d, column %d: %s", ErrorPrefix, e.Line, e.Column, e.Message)
}

// The size limit of an expression's result is proportional to the event's size, because the dispatcher bounds its
// memory by the size of the events in flight.
const (
	baseOutputBytes    = 64 << 10
	outputBytesPerByte = 4
)

func computeOutputLimit(event *Event) int {
	return baseOutputBytes + outputBytesPerByte*len(event.Data)
}
