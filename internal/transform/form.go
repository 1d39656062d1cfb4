package transform

import (
	"net/url"

	"github.com/recapito/recapito/internal/jsonindex"
)

// FormContentType is the media type of the result of EncodeForm.
const FormContentType = "application/x-www-form-urlencoded"

// EncodeForm converts a JSON object to a form with one field for each member. A string loses its quotes, null becomes
// an empty field, and any other value keeps its JSON text. Its error is an *Error.
func EncodeForm(body []byte) ([]byte, error) {
	object := jsonindex.Parse(body)
	if object.Kind() != '{' {
		return nil, &Error{Message: `body.encoding is "form", and the body is not a JSON object; expected an object whose members are the fields`}
	}
	form := make([]byte, 0, len(body)+len(body)/2)
	for name, value := range object.Members() {
		if len(form) > 0 {
			form = append(form, '&')
		}
		form = append(append(form, url.QueryEscape(string(name.Unquoted()))...), '=')
		switch value.Kind() {
		case 'n':
		case '"':
			form = append(form, url.QueryEscape(string(value.Unquoted()))...)
		default:
			form = append(form, url.QueryEscape(string(value.Raw()))...)
		}
	}
	return form, nil
}
