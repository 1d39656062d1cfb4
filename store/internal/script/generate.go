package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/store/internal/record"
)

// generateLayoutMember returns the Lua expression for one of the layout members in the package comment.
// Each function makes one call of struct.pack or struct.unpack, with a literal format.
func generateLayoutMember(layout record.Layout, member string, fieldNames []string) (string, error) {
	for _, name := range fieldNames {
		if findField(layout, name) < 0 {
			return "", fmt.Errorf("the layout has no field %s", name)
		}
	}
	switch member {
	case "reader", "writer", "offsetOf":
		if len(fieldNames) == 0 {
			return "", errors.New("the arguments must be field names, as string literals")
		}
	}
	allNames := joinFields(layout, func(f record.Field) string { return f.Name })
	tableFields := joinFields(layout, func(f record.Field) string { return "record." + f.Name })

	switch member {
	case "decode":
		entries := joinFields(layout, func(f record.Field) string { return f.Name + " = " + f.Name })
		return fmt.Sprintf("function(packed) %s return {%s} end", generateUnpack(layout, nil, "packed"), entries), nil
	case "decodeInto":
		return fmt.Sprintf("function(record, packed) %s %s = %s end", generateUnpack(layout, nil, "packed"), tableFields, allNames), nil
	case "encode":
		pack := generatePack(layout, func(f record.Field) string { return "record." + f.Name })
		return fmt.Sprintf("function(record) return %s end", pack), nil
	case "reset":
		return fmt.Sprintf("function(record) %s = %s end", tableFields, joinFields(layout, formatZeroValue)), nil
	case "reader":
		unpack := generateUnpack(layout, fieldNames, "packed, offset")
		return fmt.Sprintf("function(packed, offset) %s return %s end", unpack, strings.Join(fieldNames, ", ")), nil
	case "writer":
		pack := generatePack(layout, func(f record.Field) string {
			if slices.Contains(fieldNames, f.Name) {
				return f.Name
			}
			return formatZeroValue(f)
		})
		return fmt.Sprintf("function(%s) return %s end", strings.Join(fieldNames, ", "), pack), nil
	case "offsetOf":
		return generateOffset(layout, findField(layout, fieldNames[0]))
	case "EMPTY":
		return formatZeroBytes(sumSizes(layout)), nil
	}
	return "", fmt.Errorf("a layout has no member %s", member)
}

// generateUnpack returns statements that declare a local variable for each of fieldNames, or for every field if it is nil.
// Other fields are skipped without decoding if their size is fixed.
func generateUnpack(layout record.Layout, fieldNames []string, arguments string) string {
	isSelected := func(f record.Field) bool { return fieldNames == nil || slices.Contains(fieldNames, f.Name) }
	for !isSelected(layout[len(layout)-1]) {
		layout = layout[:len(layout)-1]
	}
	format, restStatement := ">", ""
	var variables []string
	for _, f := range layout {
		switch {
		case f.Kind == record.Rest: // struct.unpack returns the next offset after the values
			variables = append(variables, f.Name)
			restStatement = fmt.Sprintf(" %s = string.sub(packed, %[1]s)", f.Name)
		case isSelected(f) || f.Kind == record.Text:
			format, variables = format+formatField(f), append(variables, f.Name)
		default:
			format += strings.Repeat("x", f.Size)
		}
	}
	return fmt.Sprintf("local %s = struct.unpack('%s', %s)%s", strings.Join(variables, ", "), format, arguments, restStatement)
}

// generatePack returns a call of struct.pack. formatValue returns the Lua expression for a field's value.
func generatePack(layout record.Layout, formatValue func(record.Field) string) string {
	format := []byte{'>'}
	for _, f := range layout {
		format = append(format, formatField(f)...)
	}
	return fmt.Sprintf("struct.pack('%s', %s)", format, joinFields(layout, func(f record.Field) string {
		if f.Kind == record.Text {
			return "#" + formatValue(f) + ", " + formatValue(f)
		}
		return formatValue(f)
	}))
}

func generateOffset(layout record.Layout, index int) (string, error) {
	for _, f := range layout[:index] {
		if f.Kind == record.Text {
			return "", fmt.Errorf("the offset depends on the length of %s", f.Name)
		}
	}
	offset := 1 + sumSizes(layout[:index])
	if layout[index].Kind == record.Text {
		offset += layout[index].Size
	}
	return strconv.Itoa(offset), nil
}

func generatePredicate(values []int) string {
	comparisons := make([]string, len(values))
	for i, value := range values {
		comparisons[i] = "value == " + strconv.Itoa(value)
	}
	return "function(value) return " + strings.Join(comparisons, " or ") + " end"
}

// formatField returns the field's format for Lua's struct library.
func formatField(f record.Field) string {
	// The one-letter forms are faster to parse, and struct parses the format on every call.
	unsigned := cmp.Or(map[int]string{1: "B", 2: "H"}[f.Size], fmt.Sprintf("I%d", f.Size))
	return map[record.Kind]string{
		record.Unsigned: unsigned,
		record.Signed:   fmt.Sprintf("i%d", f.Size),
		record.Float:    "d",
		record.Fixed:    fmt.Sprintf("c%d", f.Size),
		record.Text:     unsigned + "c0",
		record.Rest:     "c0",
	}[f.Kind]
}

func formatZeroValue(f record.Field) string {
	switch f.Kind {
	case record.Fixed:
		return formatZeroBytes(f.Size)
	case record.Text, record.Rest:
		return "''"
	default:
		return "0"
	}
}

func formatZeroBytes(count int) string { return "'" + strings.Repeat(`\0`, count) + "'" }

func findField(layout record.Layout, name string) int {
	return slices.IndexFunc(layout, func(f record.Field) bool { return f.Name == name })
}

// sumSizes returns the size of a record whose variable-length fields are empty.
func sumSizes(layout record.Layout) (size int) {
	for _, f := range layout {
		size += f.Size
	}
	return size
}

func joinFields(layout record.Layout, format func(record.Field) string) string {
	parts := make([]string, len(layout))
	for i, f := range layout {
		parts[i] = format(f)
	}
	return strings.Join(parts, ", ")
}
