// Package spectest validates API responses against openapi.yaml in tests.
//
//	client.HTTP = &http.Client{Transport: spectest.Transport(t, http.DefaultTransport)}
package spectest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/recapito/recapito"
)

// Spec returns the parsed document, which is shared: do not change it.
var Spec = sync.OnceValue(func() *openapi3.T {
	return must(openapi3.NewLoader().LoadFromData(recapito.OpenAPI))
})

var router = sync.OnceValue(func() routers.Router {
	anyHost := *Spec()
	anyHost.Servers = nil
	return must(legacy.NewRouter(&anyHost)) // validates the document too
})

func must[T any](value T, err error) T {
	if err != nil {
		panic("openapi.yaml: " + err.Error())
	}
	return value
}

// Reporter is the subset of testing.TB that Transport needs.
type Reporter interface {
	Errorf(format string, args ...any)
}

// Transport returns a transport that fails the test for each response that Check rejects.
func Transport(t Reporter, next http.RoundTripper) http.RoundTripper { return transport{t, next} }

type transport struct {
	t    Reporter
	next http.RoundTripper
}

func (c transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if err := Check(request, response.StatusCode, response.Header, body); err != nil {
		c.t.Errorf("%s %s: the %d response violates openapi.yaml: %.600v\n%.600s", request.Method, request.URL.Path, response.StatusCode, err, body)
	}
	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

// Check returns an error if the document does not describe the response's status, content type or fields.
// It is stricter than the document, which allows additional properties.
func Check(request *http.Request, status int, header http.Header, body []byte) error {
	responseSpec, err := findResponseSpec(request, status)
	if err != nil {
		return err
	}
	if (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && header.Get("Retry-After") == "" {
		return fmt.Errorf("a %d needs Retry-After", status)
	}
	if len(responseSpec.Content) == 0 && len(body) == 0 {
		return nil
	}
	contentType := header.Get("Content-Type")
	content := responseSpec.Content.Get(contentType)
	if content == nil {
		return fmt.Errorf("the content type %q is not described", contentType)
	}
	if !strings.Contains(contentType, "json") {
		return nil
	}
	if !utf8.Valid(body) || !json.Valid(body) {
		return errors.New("the body is not JSON in UTF-8")
	}
	// encoding/json accepts everything that a payload may contain, such as duplicate keys and very large numbers.
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	if err := content.Schema.Value.VisitJSON(value, openapi3.VisitAsResponse()); err != nil {
		return err
	}
	return checkNoUnknownFields(content.Schema.Value, value)
}

func findResponseSpec(request *http.Request, status int) (*openapi3.Response, error) {
	// The router splits the unescaped path, so it would treat a slash in an event type as a separator.
	const catalog = "/v1/event-types/"
	if strings.HasPrefix(request.URL.Path, catalog) {
		request = request.Clone(request.Context())
		request.URL.Path, request.URL.RawPath = catalog+"any", ""
	}
	route, _, err := router().FindRoute(request)
	if err != nil && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		return Spec().Components.Responses["Refused"].Value, nil
	}
	if err != nil {
		return nil, err
	}
	responseSpec := route.Operation.Responses.Status(status)
	if responseSpec == nil {
		return nil, fmt.Errorf("%s has no status %d", route.Operation.OperationID, status)
	}
	return responseSpec.Value, nil
}

func checkNoUnknownFields(schema *openapi3.Schema, value any) error {
	switch value := value.(type) {
	case []any:
		for i := 0; i < len(value) && schema.Items != nil; i++ {
			if err := checkNoUnknownFields(schema.Items.Value, value[i]); err != nil {
				return err
			}
		}
	case map[string]any:
		properties := Properties(schema)
		if len(properties) == 0 {
			return nil // free-form
		}
		for name, field := range value {
			if properties[name] == nil {
				return fmt.Errorf("the field %q is not described", name)
			}
			if err := checkNoUnknownFields(properties[name].Value, field); err != nil {
				return err
			}
		}
	}
	return nil
}

// Properties returns a schema's properties, including those inherited through allOf.
func Properties(schema *openapi3.Schema) openapi3.Schemas {
	properties := openapi3.Schemas{}
	for _, part := range schema.AllOf {
		maps.Copy(properties, Properties(part.Value))
	}
	maps.Copy(properties, schema.Properties)
	return properties
}
