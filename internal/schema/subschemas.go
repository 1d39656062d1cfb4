package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// collectSubschemas returns each schema that is reachable from root, once.
func collectSubschemas(root *jsonschema.Schema) (subschemas []*jsonschema.Schema) {
	visited := map[*jsonschema.Schema]bool{}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next != nil && !visited[next] {
			visited[next] = true
			subschemas = append(subschemas, next)
			queue = append(queue, listChildren(next)...)
		}
	}
	return subschemas
}

// measureLongestChain returns the most subschemas that can apply, one inside another, to the same value.
func measureLongestChain(subschemas []*jsonschema.Schema) (longest int) {
	lengths := map[*jsonschema.Schema]int{nil: 0}
	var measureChain func(s *jsonschema.Schema) int
	measureChain = func(s *jsonschema.Schema) int {
		if _, visited := lengths[s]; !visited {
			lengths[s] = 1 // ends a reference cycle
			for _, child := range listInPlaceChildren(s) {
				lengths[s] = max(lengths[s], 1+measureChain(child))
			}
		}
		return lengths[s]
	}
	for _, s := range subschemas {
		longest = max(longest, measureChain(s))
	}
	return longest
}

// listInPlaceChildren returns the children of s that apply to the same value as s. Some are nil.
func listInPlaceChildren(s *jsonschema.Schema) []*jsonschema.Schema {
	children := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else})
	if s.DynamicRef != nil {
		children = append(children, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		if child, ok := dependency.(*jsonschema.Schema); ok { // otherwise it is a list of property names
			children = append(children, child)
		}
	}
	return slices.AppendSeq(children, maps.Values(s.DependentSchemas))
}

// listChildren returns the schemas under each applicator and reference keyword of s. Some are nil.
func listChildren(s *jsonschema.Schema) []*jsonschema.Schema {
	children := slices.Concat(listInPlaceChildren(s), s.PrefixItems, []*jsonschema.Schema{
		s.PropertyNames, s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
	})
	children = slices.AppendSeq(children, maps.Values(s.Properties))
	children = slices.AppendSeq(children, maps.Values(s.PatternProperties))
	// These keywords may also hold a boolean.
	for _, value := range []any{s.AdditionalProperties, s.Items, s.AdditionalItems} {
		switch value := value.(type) {
		case *jsonschema.Schema:
			children = append(children, value)
		case []*jsonschema.Schema:
			children = append(children, value...)
		}
	}
	return children
}
