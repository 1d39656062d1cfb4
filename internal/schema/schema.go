// Package schema compiles JSON Schemas and validates JSON against them within a step budget.
// Errors in a schema or in the validated JSON are *apperr.Error.
package schema

import (
	"errors"
	"runtime"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/recapito/recapito/internal/apperr"
)

// schemaURL has a path, so that a relative $ref resolves to another document and is rejected.
const schemaURL = "recapito:///schema.json"

// Schema is a compiled JSON Schema. It is safe for concurrent use: each Validate call takes a validator from the pool.
type Schema struct {
	source []byte
	pool   chan *validator
}

// Compile compiles source, which must be well-formed JSON. It loads no external documents.
func Compile(source []byte) (*Schema, error) {
	first, err := compileValidator(source)
	if err != nil {
		return nil, err
	}
	pool := make(chan *validator, 2*runtime.GOMAXPROCS(0))
	pool <- first
	return &Schema{source, pool}, nil
}

func compileValidator(source []byte) (*validator, error) {
	document, err := parseJSON("schema", source)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseRegexpEngine(compilePattern)
	compiler.UseLoader(nil) // the default loader reads files; the metaschemas are built in
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(schemaURL)
	if loadErr, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, apperr.InvalidField("schema", "refers to %.200q, but external references are not loaded; copy that schema into $defs", strings.TrimPrefix(loadErr.URL, "recapito:///"))
	}
	if schemaErr, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if mismatch, ok := errors.AsType[*jsonschema.ValidationError](schemaErr.Err); ok {
			field, cause := describeFirstMismatch("schema", mismatch)
			return nil, apperr.InvalidField(field, "is not valid JSON Schema: %.300s", cause)
		}
	}
	if err != nil {
		return nil, apperr.InvalidField("schema", "is not valid JSON Schema: %.300s", strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	return newValidator(compiled), nil
}

// Validate checks data, which must be well-formed JSON. field is the name of data in errors.
func (s *Schema) Validate(field string, data []byte) error {
	value, err := parseJSON(field, data)
	if err != nil {
		return err
	}
	v, err := s.acquireValidator()
	if err != nil {
		return err
	}
	defer s.releaseValidator(v)
	err = v.validate(value, len(data))
	if errors.Is(err, errBudgetExceeded) {
		appErr := apperr.InvalidField(field, "exceeds the step limit for validation against the event type's schema; reduce its nesting depth, or in the schema replace a long or recursive oneOf or anyOf with enum or with if and then")
		appErr.Code = "schema_too_costly"
		return appErr
	}
	if mismatch, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		field, cause := describeFirstMismatch(field, mismatch)
		appErr := apperr.InvalidField(field, "does not match the event type's schema: %.300s", cause)
		appErr.Code = "schema_mismatch"
		return appErr
	}
	return err
}

func (s *Schema) acquireValidator() (*validator, error) {
	select {
	case v := <-s.pool:
		return v, nil
	default:
		return compileValidator(s.source)
	}
}

func (s *Schema) releaseValidator(v *validator) {
	select {
	case s.pool <- v:
	default:
	}
}
