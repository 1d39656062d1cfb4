package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/common/types"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/recapito/recapito/internal/celjson"
	"github.com/recapito/recapito/internal/filter"
)

const (
	cacheSize         = 2048
	initialBufferSize = 256
	maxMessageLength  = 200 // in characters
)

// getLanguage initialises the CEL environment lazily: most commands and many servers never use it.
var getLanguage = sync.OnceValues(func() (*filter.Language, error) {
	return filter.NewLanguage(functions, declareFunctions()...)
})

// programCache is bounded, so that memory does not grow with the number of subscriptions.
var programCache, _ = lru.New[string, *filter.Program](cacheSize) // it fails only for a size below 1

// CheckExpression validates an expression. The error gives the position of the problem; callers prefix it with the field name.
func CheckExpression(expression string) error {
	language, err := getLanguage()
	if err != nil {
		return fmt.Errorf("cannot be compiled: %w", err)
	}
	return language.Check(expression)
}

func getProgram(expression string) (*filter.Program, error) {
	if program, found := programCache.Get(expression); found {
		return program, nil
	}
	language, err := getLanguage()
	if err != nil {
		return nil, err
	}
	program, err := language.Compile(expression)
	if err == nil {
		programCache.Add(expression, program)
	}
	return program, err
}

// Evaluate returns the result of an expression as JSON. If rawString is set, a result that is a string is returned
// without quotes. Its error is an *Error.
func Evaluate(expression string, event *Event, rawString bool) ([]byte, error) {
	program, err := getProgram(expression)
	if err != nil {
		return nil, &Error{Message: "the expression " + err.Error()}
	}
	result, err := program.Evaluate(event)
	if failure, ok := errors.AsType[*filter.EvaluationError](err); ok {
		return nil, &Error{Line: failure.Line, Column: failure.Column, Message: redactEventData(failure.Message, expression)}
	}

	var body []byte
	limit := computeOutputLimit(event)
	if text, isString := result.(types.String); isString && rawString {
		body = []byte(text)
	} else {
		body, err = celjson.AppendJSON(make([]byte, 0, initialBufferSize), result, limit)
	}
	switch {
	case len(body) > limit:
		return nil, &Error{Message: fmt.Sprintf("the result exceeds the limit of %d bytes for this event", limit)}
	case err != nil:
		return nil, &Error{Message: err.Error()}
	}
	return body, nil
}

// quotedValue matches from the first offset at which a message of CEL can contain an operand to the end of the message.
var quotedValue = regexp.MustCompile(`(?s)(no such key: |out of bounds: |index value |unknown time zone |timezone.*?: |")(.*)`)

// redactEventData removes an operand from message unless it is part of expression.
func redactEventData(message, expression string) string {
	if match := quotedValue.FindStringSubmatchIndex(message); match != nil && !strings.Contains(expression, message[match[4]:]) {
		message = strings.TrimSuffix(message[:match[4]], `"`) + "(a value from the event)"
	}
	return fmt.Sprintf("%.*s", maxMessageLength, message)
}
