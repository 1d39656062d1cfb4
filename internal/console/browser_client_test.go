package console_test

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/recapito/recapito/test/testutil/testbed"
)

type object = testbed.Object

// browserClient simulates a browser without JavaScript: it stores cookies, follows redirects and submits forms.
type browserClient struct {
	t      *testing.T
	origin string
	client *http.Client
	header http.Header
}

func newBrowserClient(t *testing.T, node *testbed.Node) *browserClient {
	jar, _ := cookiejar.New(nil)
	return &browserClient{t, node.URL, &http.Client{Jar: jar}, http.Header{}}
}

func signInToConsole(t *testing.T, node *testbed.Node, key string) *browserClient {
	t.Helper()
	b := newBrowserClient(t, node)
	b.get("/console").submit("Sign in", "key", key).expect(200)
	return b
}

func signInToPortal(t *testing.T, node *testbed.Node, tenant string) *browserClient {
	t.Helper()
	b := newBrowserClient(t, node)
	b.post("/portal/enter", "token", createLinkToken(node, tenant, "1h")).expect(200)
	return b
}

func createLinkToken(node *testbed.Node, tenant, lifetime string) string {
	link := node.Post("/v1/tenants/"+tenant+"/portal-links", object{"expires_in": lifetime}).ExpectStatus(201).Text("url")
	_, token, _ := strings.Cut(link, "#")
	return token
}

func createKey(node *testbed.Node, role, tenant string) string {
	request := object{"name": role + " key", "role": role}
	if tenant != "" {
		request["tenant"] = tenant
	}
	return node.Post("/v1/api-keys", request).ExpectStatus(201).Text("key")
}

func buildValues(pairs ...string) url.Values {
	inputs := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		inputs.Add(pair[0], pair[1])
	}
	return inputs
}

func (b *browserClient) get(path string) *page {
	b.t.Helper()
	return b.send(http.MethodGet, path, "", "")
}

func (b *browserClient) post(path string, pairs ...string) *page {
	b.t.Helper()
	return b.send(http.MethodPost, path, formContentType, buildValues(pairs...).Encode())
}

const formContentType = "application/x-www-form-urlencoded"

func (b *browserClient) send(method, path, contentType, body string) *page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.origin+path, strings.NewReader(body))
	if err != nil {
		b.t.Fatal(err)
	}
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", contentType)
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	source, err := io.ReadAll(response.Body)
	if err != nil {
		b.t.Fatal(err)
	}
	root, err := html.Parse(strings.NewReader(string(source)))
	if err != nil {
		b.t.Fatal(err)
	}
	return &page{b, response, string(source), root}
}

type page struct {
	*browserClient
	*http.Response
	source string
	root   *html.Node
}

func (p *page) path() string { return p.Request.URL.Path }

// expect fails the test unless the response has the status and the page contains all texts.
func (p *page) expect(status int, texts ...string) *page {
	p.t.Helper()
	pageText := getText(p.root)
	if p.StatusCode != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(pageText, text) }) {
		p.t.Fatalf("%s: expected %d with %q, got %d: %.1500s", p.Request.URL.RequestURI(), status, texts, p.StatusCode, pageText)
	}
	return p
}

func getText(node *html.Node) string {
	var all strings.Builder
	for part := range node.Descendants() {
		if part.Type == html.TextNode {
			all.WriteString(part.Data)
		}
	}
	return strings.Join(strings.Fields(all.String()), " ")
}

func getAttribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func hasAttribute(node *html.Node, name string) bool {
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func findElements(root *html.Node, tags ...string) (found []*html.Node) {
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && (len(tags) == 0 || slices.Contains(tags, node.Data)) {
			found = append(found, node)
		}
	}
	return found
}

func (p *page) findByID(id string) *html.Node {
	p.t.Helper()
	for _, node := range findElements(p.root) {
		if getAttribute(node, "id") == id {
			return node
		}
	}
	p.t.Fatalf("%s has no element #%s", p.path(), id)
	return nil
}

// getRowLinks returns the href of each table row's link.
func (p *page) getRowLinks() (links []string) {
	for _, link := range findElements(p.root, "a") {
		if getAttribute(link, "class") == "row-link" {
			links = append(links, getAttribute(link, "href"))
		}
	}
	return links
}

func (p *page) followLink(label string) *page {
	p.t.Helper()
	for _, link := range findElements(p.root, "a") {
		if getText(link) == label {
			return p.get(getAttribute(link, "href"))
		}
	}
	p.t.Fatalf("%s has no link %q: %.1500s", p.path(), label, getText(p.root))
	return nil
}

// submit submits the form that has the labelled button. changes are name-value pairs that override its inputs.
func (p *page) submit(label string, changes ...string) *page {
	p.t.Helper()
	for _, form := range findElements(p.root, "form") {
		for _, button := range findElements(form, "button") {
			if getText(button) != label || getAttribute(button, "type") == "button" {
				continue
			}
			inputs := collectFormValues(form)
			maps.Copy(inputs, buildValues(changes...))
			action := cmp.Or(getAttribute(button, "formaction"), getAttribute(form, "action"))
			if getAttribute(form, "method") == "post" {
				return p.send(http.MethodPost, action, formContentType, strings.ReplaceAll(inputs.Encode(), "%0A", "%0D%0A"))
			}
			return p.get(action + "?" + inputs.Encode())
		}
	}
	p.t.Fatalf("%s has no button %q: %.1500s", p.path(), label, getText(p.root))
	return nil
}

func collectFormValues(form *html.Node) url.Values {
	inputs := url.Values{}
	for _, control := range findElements(form, "input", "textarea", "select") {
		name, inputType := getAttribute(control, "name"), getAttribute(control, "type")
		switch {
		case control.Data == "textarea" && control.FirstChild != nil:
			inputs.Add(name, control.FirstChild.Data)
		case control.Data == "select":
			for i, option := range findElements(control, "option") {
				if i == 0 || hasAttribute(option, "selected") {
					inputs.Set(name, getAttribute(option, "value"))
				}
			}
		case inputType != "checkbox" && inputType != "radio" || hasAttribute(control, "checked"):
			inputs.Add(name, getAttribute(control, "value"))
		}
	}
	return inputs
}

// completeBulkJob submits a bulk job's progress pages until the job completes.
func (p *page) completeBulkJob() *page {
	p.t.Helper()
	for strings.Contains(p.source, "data-continue") {
		p = p.submit("Continue")
	}
	return p
}

// addFailingEndpoint creates a subscription whose deliveries become dead letters after one attempt.
func addFailingEndpoint(t *testing.T, node *testbed.Node, tenant, id string) *testbed.Receiver {
	receiver := testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusBadRequest)
	node.Subscribe(tenant, receiver.URL, object{"id": id, "retry": object{"max_attempts": 1}})
	return receiver
}
