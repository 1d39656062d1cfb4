package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// apiSpec is a parsed OpenAPI document. kin-openapi stores mappings in Go maps, but the reference lists everything
// in source order: elements are sorted by their Origin, and examples, which have none, are read from root.
type apiSpec struct {
	*openapi3.T
	root yaml.Node
}

func loadSpec(source []byte) (*apiSpec, error) {
	loader := openapi3.NewLoader()
	loader.IncludeOrigin = true
	document, err := loader.LoadFromData(source)
	if err != nil {
		return nil, err
	}
	spec := &apiSpec{T: document}
	return spec, yaml.Unmarshal(source, &spec.root)
}

// sortKeysByOrigin returns the keys of elements in source order.
func sortKeysByOrigin[V any](elements map[string]V, getOrigin func(V) *openapi3.Origin) []string {
	return slices.SortedFunc(maps.Keys(elements), func(a, b string) int {
		first, second := getOrigin(elements[a]).Key, getOrigin(elements[b]).Key
		return cmp.Or(cmp.Compare(first.Line, second.Line), cmp.Compare(first.Column, second.Column))
	})
}

func getSchemaOrigin(ref *openapi3.SchemaRef) *openapi3.Origin     { return ref.Origin }
func getResponseOrigin(ref *openapi3.ResponseRef) *openapi3.Origin { return ref.Origin }

func getResponseDescription(ref *openapi3.ResponseRef) string {
	if ref.Value.Description == nil {
		return ""
	}
	return *ref.Value.Description
}

// findJSONSchema returns the schema of the application/json media type, or nil.
func findJSONSchema(content openapi3.Content) *openapi3.SchemaRef {
	if mediaType := content[jsonMediaType]; mediaType != nil {
		return mediaType.Schema
	}
	return nil
}

// findNode returns the YAML node at a path of mapping keys, or nil.
func (s *apiSpec) findNode(keys ...string) *yaml.Node {
	node := s.root.Content[0]
	for _, key := range keys {
		var child *yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key {
				child = pair[1]
			}
		}
		if child == nil {
			return nil
		}
		node = child
	}
	return node
}

// encodeExample converts a YAML node to JSON, preserving the order of its keys.
func encodeExample(node *yaml.Node) string {
	var parts []string
	switch {
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, strconv.Quote(pair[0].Value)+": "+encodeExample(pair[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, encodeExample(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Tag == "!!str" || node.Tag == "!!timestamp":
		quoted, _ := json.Marshal(node.Value) // cannot fail: YAML is valid UTF-8
		return string(quoted)
	default:
		return node.Value
	}
}
