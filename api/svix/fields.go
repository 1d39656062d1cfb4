package svix

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

// optional is a field of a request body that distinguishes absence from null, which is the zero value.
type optional[T any] struct {
	value T
	isSet bool
}

func (o *optional[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	o.isSet = true
	return json.UnmarshalDecode(in, &o.value)
}

// assignTo copies the value to target if the field is present.
func (o optional[T]) assignTo(target *T) {
	if o.isSet {
		*target = o.value
	}
}

// unsupported is a field of Svix's API that Recapito lacks. It accepts only the empty values, which some SDKs always send.
type unsupported struct{}

func (*unsupported) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	if err != nil || slices.Contains([]string{"null", "false", "0", "[]", "{}"}, string(bytes.Join(bytes.Fields(value), nil))) {
		return err
	}
	return apperr.InvalidField(strictjson.FieldName(in.StackPointer()), "is not supported by Recapito; omit it")
}

// decodeBody treats an empty body as an empty object.
func (c *requestContext) decodeBody(target any) error {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	return strictjson.Decode(c.body, target)
}

func checkRequired(field string, isPresent bool) error {
	if !isPresent {
		return apperr.InvalidField(field, "is required")
	}
	return nil
}
