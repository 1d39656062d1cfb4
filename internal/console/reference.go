package console

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/yuin/goldmark"

	"github.com/recapito/recapito"
)

const jsonMediaType = "application/json"

// referencePage is the template data of the API reference.
type referencePage struct {
	Introduction string
	Sections     []referenceSection
	Errors       []errorView
	Schemas      []schemaView
}

// referenceSection lists the operations of one OpenAPI tag.
type referenceSection struct {
	Name, Anchor, Description string
	Operations                []operationView
}

type operationView struct {
	ID, Summary, Description  string
	Method, Path, CurlCommand string
	Tags, Roles               []string
	Parameters, Fields        []propertyRow
	Responses                 []responseView
}

type responseView struct {
	Status string
	propertyRow
}

type errorView struct{ Name, Description string }

type schemaView struct {
	Name, Description string
	Fields            []propertyRow
	Example           jsontext.Value
}

// renderReference parses openapi.yaml on the first request and retains only the HTML, which is the same for all users.
var renderReference = sync.OnceValues(func() ([]byte, error) {
	spec, err := loadSpec(recapito.OpenAPI)
	if err != nil {
		return nil, fmt.Errorf("parse openapi.yaml: %w", err)
	}
	return (&requestContext{Area: docsArea}).renderPage("reference", spec.buildReferencePage())
})

func showReference(c *requestContext) error {
	html, err := renderReference()
	if err != nil {
		return err
	}
	return c.writeResponse("text/html; charset=utf-8", html)
}

func (s *apiSpec) buildReferencePage() referencePage {
	page := referencePage{Introduction: s.Info.Description}
	operations := s.buildOperations()
	for _, tag := range s.Tags {
		page.Sections = append(page.Sections, referenceSection{
			Name: tag.Name, Anchor: strings.ToLower(strings.ReplaceAll(tag.Name, " ", "-")), Description: tag.Description,
			Operations: slices.DeleteFunc(slices.Clone(operations), func(o operationView) bool { return !slices.Contains(o.Tags, tag.Name) }),
		})
	}
	for _, name := range sortKeysByOrigin(s.Components.Responses, getResponseOrigin) {
		page.Errors = append(page.Errors, errorView{name, getResponseDescription(s.Components.Responses[name])})
	}
	for _, name := range sortKeysByOrigin(s.Components.Schemas, getSchemaOrigin) {
		schema := s.Components.Schemas[name].Value
		if !isObject(schema) {
			continue
		}
		view := schemaView{Name: name, Description: schema.Description, Fields: s.listProperties(schema, "")}
		if examples := s.findNode("components", "schemas", name, "examples"); examples != nil && len(examples.Content) > 0 {
			view.Example = jsontext.Value(encodeExample(examples.Content[0]))
		}
		page.Schemas = append(page.Schemas, view)
	}
	return page
}

func (s *apiSpec) buildOperations() (views []operationView) {
	for _, path := range sortKeysByOrigin(s.Paths.Map(), func(item *openapi3.PathItem) *openapi3.Origin { return item.Origin }) {
		item := s.Paths.Value(path)
		for _, method := range sortKeysByOrigin(item.Operations(), func(o *openapi3.Operation) *openapi3.Origin { return o.Origin }) {
			views = append(views, s.buildOperation(method, path, item))
		}
	}
	return views
}

func (s *apiSpec) buildOperation(method, path string, item *openapi3.PathItem) operationView {
	operation := item.GetOperation(method)
	view := operationView{
		ID: operation.OperationID, Summary: operation.Summary, Description: operation.Description,
		Method: method, Path: path, Tags: operation.Tags, Responses: s.buildResponses(operation.Responses.Map()),
	}
	roles, _ := operation.Extensions["x-roles"].([]any)
	view.Roles = formatValues(roles)

	parameters := slices.Concat(item.Parameters, operation.Parameters)
	for _, ref := range parameters {
		parameter := ref.Value
		row := s.buildPropertyRow(parameter.Name, parameter.Schema)
		row.Type += ", in " + parameter.In
		row.Description, row.Required = cmp.Or(parameter.Description, row.Description), parameter.Required
		view.Parameters = append(view.Parameters, row)
	}

	exampleBody := ""
	if operation.RequestBody != nil {
		if schema := findJSONSchema(operation.RequestBody.Value.Content); schema != nil {
			view.Fields, exampleBody = s.listProperties(schema.Value, ""), "{}"
			if example := s.findNode("paths", path, strings.ToLower(method), "requestBody", "content", jsonMediaType, "example"); example != nil {
				exampleBody = encodeExample(example)
			}
		}
	}
	view.CurlCommand = formatExample(operation.OperationID, method, buildExamplePath(path, parameters), len(view.Roles) > 0, exampleBody)
	return view
}

// buildResponses omits references to components/responses, which the Errors section lists once.
func (s *apiSpec) buildResponses(responses map[string]*openapi3.ResponseRef) (views []responseView) {
	for _, status := range sortKeysByOrigin(responses, getResponseOrigin) {
		response := responses[status]
		if response.Ref != "" {
			continue
		}
		view := responseView{Status: status}
		if schema := findJSONSchema(response.Value.Content); schema != nil {
			view.propertyRow = s.buildPropertyRow("", schema)
		}
		view.Description = getResponseDescription(response)
		views = append(views, view)
	}
	return views
}

// buildExamplePath replaces each {parameter} in path with its example, or with a shell variable if it has none.
func buildExamplePath(path string, parameters openapi3.Parameters) string {
	for _, ref := range parameters {
		value := "$" + strings.ToUpper(ref.Value.Name)
		if ref.Value.Example != nil {
			value = fmt.Sprint(ref.Value.Example)
		}
		path = strings.ReplaceAll(path, "{"+ref.Value.Name+"}", value)
	}
	return path
}

func formatCurlCommand(method, path string, authenticated bool, body string) string {
	lines := []string{fmt.Sprintf(`curl -X %s "$RECAPITO_URL%s"`, method, path)}
	if authenticated {
		lines = append(lines, `-H "Authorization: Bearer $RECAPITO_API_KEY"`)
	}
	if body != "" {
		lines = append(lines, "-d '"+strings.ReplaceAll(body, "'", `'\''`)+"'")
	}
	return strings.Replace(strings.Join(lines, " \\\n  "), "-X GET ", "", 1)
}

// renderMarkdown converts a description to HTML. Goldmark omits raw HTML from the output.
func renderMarkdown(text string) (template.HTML, error) {
	var html strings.Builder
	err := goldmark.Convert([]byte(text), &html)
	return template.HTML(html.String()), err
}
