package schema

import (
	"strconv"

	"github.com/recapito/recapito/internal/apperr"
)

// The library's compile time is quadratic in the number of subschemas, and each comparison reads their JSON pointers.
const (
	maxSubschemas   = 5000
	maxSchemaDepth  = 128
	maxPointerBytes = 1 << 20 // of all subschemas together
)

// CheckLimits rejects a schema that would be slow to compile. source must be well-formed JSON.
// Compile does not apply these limits, so that a schema that is already stored remains usable.
func CheckLimits(source []byte) error {
	document, err := parseJSON("schema", source)
	if err != nil {
		return err
	}
	var size schemaSize
	size.addValue(document, 0)
	var appErr *apperr.Error
	switch depth := measureDepth(document); {
	case size.subschemaCount > maxSubschemas:
		appErr = apperr.InvalidField("schema", "has %d objects and booleans; expected at most %d; move repeated subschemas to $defs, or use enum instead of a list of const", size.subschemaCount, maxSubschemas)
	case depth > maxSchemaDepth:
		appErr = apperr.InvalidField("schema", "is nested %d levels deep; expected at most %d", depth, maxSchemaDepth)
	case size.pointerBytes > maxPointerBytes:
		appErr = apperr.InvalidField("schema", "has subschemas whose JSON pointers total %d bytes; expected at most %d; shorten property names, or move nested subschemas to $defs", size.pointerBytes, maxPointerBytes)
	default:
		return nil
	}
	appErr.Code = "schema_too_large"
	return appErr
}

// schemaSize counts objects and booleans under any keyword, because a $ref can make any of them a subschema.
type schemaSize struct {
	subschemaCount, pointerBytes int
}

func (s *schemaSize) addValue(value any, pointerLength int) {
	switch value := value.(type) {
	case bool:
		s.addSubschema(pointerLength)
	case []any:
		for i, element := range value {
			s.addValue(element, pointerLength+1+len(strconv.Itoa(i)))
		}
	case map[string]any:
		s.addSubschema(pointerLength)
		for name, member := range value {
			s.addValue(member, pointerLength+1+len(name))
		}
	}
}

func (s *schemaSize) addSubschema(pointerLength int) {
	s.subschemaCount++
	s.pointerBytes += pointerLength
}
