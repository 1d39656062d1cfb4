package testbed

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/test/testutil/redistest"
)

// Object is a JSON object.
type Object = map[string]any

// Client sends HTTP requests to a node. It never retries, so tests see every response.
type Client struct {
	URL    string
	Key    string
	Header http.Header // sent with every request
	HTTP   *http.Client

	t T
}

// NewClient returns a client of the service at url.
func NewClient(t T, url, key string) Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	return Client{URL: url, Key: key, HTTP: &http.Client{Transport: transport, Timeout: 2 * redistest.WaitTimeout}, t: t}
}

// WithKey returns a client with another key, or with none for "".
func (c Client) WithKey(key string) Client {
	c.Key = key
	return c
}

// WithTest returns a client that reports to another test, such as a subtest that shares the node.
func (c Client) WithTest(t T) Client {
	c.t = t
	return c
}

// WithHeader returns a client that also sends this header.
func (c Client) WithHeader(name, value string) Client {
	header := http.Header{}
	maps.Copy(header, c.Header)
	header.Set(name, value)
	c.Header = header
	return c
}

// TryRequest sends a request; it never fails the test, so any goroutine may call it.
// A string or []byte body is sent verbatim, nil as an empty body, and any other value as JSON.
func (c Client) TryRequest(method, path string, body any) (*Response, error) {
	var content []byte
	switch body := body.(type) {
	case nil:
	case string:
		content = []byte(body)
	case []byte:
		content = body
	default:
		var err error
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	httpResponse, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer httpResponse.Body.Close()
	response := &Response{Status: httpResponse.StatusCode, Header: httpResponse.Header, t: c.t, request: method + " " + path}
	response.Body, err = io.ReadAll(httpResponse.Body)
	return response, err
}

// Do calls TryRequest, and fails the test on a transport error.
func (c Client) Do(method, path string, body any) *Response {
	c.t.Helper()
	response, err := c.TryRequest(method, path, body)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	return response
}

// Get is Do for a GET.
func (c Client) Get(path string) *Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post is Do for a POST.
func (c Client) Post(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// WaitForValue polls path until Response.Text(field) equals expected.
func (c Client) WaitForValue(path, field, expected string) (response *Response) {
	c.t.Helper()
	WaitUntil(c.t, func() (err error) {
		if response, err = c.TryRequest(http.MethodGet, path, nil); err == nil && response.Text(field) != expected {
			return fmt.Errorf("%s of %s is not %q: %d %.2000s", field, path, expected, response.Status, response.Body)
		}
		return err
	})
	return response
}

// Subscription identifies a subscription created by Subscribe.
type Subscription struct {
	ID, Secret string
	Path       string // /v1/tenants/{tenant}/subscriptions/{id}
}

// Subscribe creates a subscription with additional settings, which may be nil.
func (c Client) Subscribe(tenant, url string, settings Object) Subscription {
	c.t.Helper()
	body := Object{"url": url}
	maps.Copy(body, settings)
	path := "/v1/tenants/" + tenant + "/subscriptions"
	response := c.Post(path, body).ExpectStatus(http.StatusCreated)
	return Subscription{ID: response.Text("id"), Secret: response.Text("secret"), Path: path + "/" + response.Text("id")}
}

// Publish publishes an event whose data is this JSON text, and returns its id.
func (c Client) Publish(tenant, eventType, data string) string {
	c.t.Helper()
	body := fmt.Sprintf(`{"type":%q,"data":%s}`, eventType, data)
	return c.Post("/v1/tenants/"+tenant+"/events", body).ExpectStatus(http.StatusAccepted).Text("id")
}

// Response is an HTTP response with a buffered body.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	t       T
	request string
}

// ExpectStatus fails the test unless the response has this status.
func (r *Response) ExpectStatus(status int) *Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s returned status %d, expected %d: %.2000s", r.request, r.Status, status, r.Body)
	}
	return r
}

// Decode unmarshals the JSON body into v.
func (r *Response) Decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body, v); err != nil {
		r.t.Fatalf("%s: %v in %.2000s", r.request, err, r.Body)
	}
}

// Value returns the JSON value at a dotted path such as "items.0.id", or nil. "items.#" is an array's length.
func (r *Response) Value(path string) any {
	var value any
	_ = json.Unmarshal(r.Body, &value) // A body that is not JSON has no fields.
	for segment := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case Object:
			value = parent[segment]
		case []any:
			value = nil
			if segment == "#" {
				value = float64(len(parent))
			} else if i, err := strconv.Atoi(segment); err == nil && i < len(parent) {
				value = parent[i]
			}
		default:
			return nil
		}
	}
	return value
}

// Text returns Value as text, and "" for nil.
func (r *Response) Text(path string) string {
	switch value := r.Value(path).(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}

// Int returns the number at path, and fails the test if there is none.
func (r *Response) Int(path string) int {
	r.t.Helper()
	number, ok := r.Value(path).(float64)
	if !ok {
		r.t.Fatalf("%s: no number at %s in %.2000s", r.request, path, r.Body)
	}
	return int(number)
}
