package jsonindex

import (
	"bytes"
	"slices"
)

// AppendCanonical appends text without white space and with the members of every object sorted by the code points
// of their names. Numbers and strings are copied verbatim. Each byte is copied once, regardless of nesting depth.
func AppendCanonical(dst, text []byte) []byte {
	return appendSorted(dst, Parse(text))
}

func appendSorted(dst []byte, v Value) []byte {
	switch v.Kind() {
	case '[':
		dst = append(dst, '[')
		firstElementOffset := len(dst)
		for element := range v.Elements() {
			if len(dst) > firstElementOffset {
				dst = append(dst, ',')
			}
			dst = appendSorted(dst, element)
		}
		return append(dst, ']')
	case '{':
		dst = append(dst, '{')
		for i, member := range sortMembers(v) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendSorted(append(append(dst, member.name.Raw()...), ':'), member.value)
		}
		return append(dst, '}')
	default:
		return append(dst, v.Raw()...)
	}
}

type member struct {
	sortKey     []byte
	name, value Value
}

func sortMembers(object Value) []member {
	members := make([]member, 0, object.Len())
	for name, value := range object.Members() {
		members = append(members, member{name.Unquoted(), name, value})
	}
	// UTF-8 byte order equals code point order. Duplicate names keep their order, so a parser picks the same value.
	slices.SortFunc(members, func(a, b member) int {
		if order := bytes.Compare(a.sortKey, b.sortKey); order != 0 {
			return order
		}
		return int(a.name.nodeIndex - b.name.nodeIndex)
	})
	return members
}
