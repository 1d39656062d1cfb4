package console

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// propertyRow is a row in a table of fields or parameters.
type propertyRow struct {
	Name, Description, Type string
	SchemaName              string // the component schema that Type links to, if any
	EnumValues              []string
	Required                bool
}

func (s *apiSpec) buildPropertyRow(name string, ref *openapi3.SchemaRef) propertyRow {
	schema := ref.Value
	row := propertyRow{Name: name, Description: schema.Description, EnumValues: formatValues(schema.Enum)}
	switch {
	case isComponentRef(ref) && isObject(s.Components.Schemas[path.Base(ref.Ref)].Value):
		row.Type, row.SchemaName = path.Base(ref.Ref), path.Base(ref.Ref)
		// The link leads to the component's description, so show only a description that overrides it.
		if row.Description == s.Components.Schemas[row.SchemaName].Value.Description {
			row.Description = ""
		}
	case schema.Items != nil:
		item := s.buildPropertyRow("", schema.Items)
		row.Type, row.SchemaName, row.EnumValues = item.Type+"[]", item.SchemaName, item.EnumValues
	default:
		row.Type = cmp.Or(strings.Join(schema.Type.Slice(), " or "), "any")
	}
	return row
}

// listProperties returns a row for each property of schema. It merges allOf, and flattens inline objects into
// rows such as retry.base. prefix is prepended to each name.
func (s *apiSpec) listProperties(schema *openapi3.Schema, prefix string) (rows []propertyRow) {
	for _, part := range schema.AllOf {
		for _, row := range s.listProperties(part.Value, prefix) {
			if i := slices.IndexFunc(rows, func(existing propertyRow) bool { return existing.Name == row.Name }); i >= 0 {
				rows[i].Required = rows[i].Required || row.Required
			} else {
				rows = append(rows, row)
			}
		}
	}
	for _, name := range sortKeysByOrigin(schema.Properties, getSchemaOrigin) {
		property := schema.Properties[name]
		row := s.buildPropertyRow(prefix+name, property)
		row.Required = slices.Contains(schema.Required, name)
		rows = append(rows, row)
		if isComponentRef(property) {
			continue
		}
		if items := property.Value.Items; items != nil && items.Ref == "" {
			rows = append(rows, s.listProperties(items.Value, row.Name+"[].")...)
		} else {
			rows = append(rows, s.listProperties(property.Value, row.Name+".")...)
		}
	}
	return rows
}

// isComponentRef is false for an inline schema, and for a reference to a property of a component, which is shown inline.
func isComponentRef(ref *openapi3.SchemaRef) bool { return path.Dir(ref.Ref) == "#/components/schemas" }

func isObject(schema *openapi3.Schema) bool {
	return schema.Type.Is(openapi3.TypeObject) || len(schema.AllOf) > 0
}

func formatValues(values []any) (texts []string) {
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}
