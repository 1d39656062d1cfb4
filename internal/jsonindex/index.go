// Package jsonindex navigates a JSON text without decoding it, so numbers and strings keep their original bytes.
// The text must already be validated. For invalid JSON the results are undefined, but no function panics.
package jsonindex

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// index lists the values and member names of text in document order.
type index struct {
	text  []byte
	nodes []node
}

type node struct {
	start, end int32 // byte offsets in index.text
	next       int32 // index of the first node after this node's subtree
}

// Parse indexes text in one pass, and returns its root value.
func Parse(text []byte) Value {
	const typicalBytesPerNode = 10
	nodes := make([]node, 0, 1+len(text)/typicalBytesPerNode)
	// open is the index of the innermost unclosed container. Until that is closed, its next field holds its parent's index.
	open := int32(-1)
	for offset := 0; offset < len(text); {
		start := offset
		offset++
		switch text[start] {
		case ' ', '\t', '\r', '\n', ',', ':':
			continue
		case '{', '[':
			nodes = append(nodes, node{start: int32(start), next: open})
			open = int32(len(nodes) - 1)
			continue
		case '}', ']':
			if open >= 0 {
				closed := &nodes[open]
				open, closed.end, closed.next = closed.next, int32(offset), int32(len(nodes))
			}
			continue
		case '"':
			offset = findStringEnd(text, offset)
		default:
			for offset < len(text) && text[offset] > ' ' && text[offset] != ',' && text[offset] != '}' && text[offset] != ']' {
				offset++
			}
		}
		nodes = append(nodes, node{start: int32(start), end: int32(offset), next: int32(len(nodes) + 1)})
	}
	if open >= 0 || len(nodes) == 0 {
		return Parse([]byte("null"))
	}
	return Value{index: &index{text, nodes}}
}

// findStringEnd returns the offset after the first unescaped quote at or after offset.
func findStringEnd(text []byte, offset int) int {
	for {
		distance := bytes.IndexByte(text[offset:], '"')
		if distance < 0 {
			return len(text)
		}
		quote := offset + distance
		backslashes := 0
		for text[quote-1-backslashes] == '\\' {
			backslashes++
		}
		if offset = quote + 1; backslashes%2 == 0 {
			return offset
		}
	}
}

// Value refers to one node of an indexed text.
type Value struct {
	index     *index
	nodeIndex int32
}

// Raw returns the value's original bytes.
func (v Value) Raw() jsontext.Value {
	node := v.index.nodes[v.nodeIndex]
	return v.index.text[node.start:node.end]
}

// Kind returns the value's JSON kind.
func (v Value) Kind() jsontext.Kind { return v.Raw().Kind() }

// Unquoted returns the content of a string. It may share memory with the text.
func (v Value) Unquoted() []byte {
	raw := v.Raw()
	if len(raw) >= 2 && bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, raw) // it fails only on a lone surrogate, for which it writes U+FFFD
	return content
}

// Len counts the elements of an array or the members of an object.
func (v Value) Len() int {
	childCount := 0
	for range v.Elements() {
		childCount++
	}
	if v.Kind() == '{' {
		return childCount / 2
	}
	return childCount
}

// Elements yields the elements of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		nodes := v.index.nodes
		for i := v.nodeIndex + 1; i < nodes[v.nodeIndex].next; i = nodes[i].next {
			if !yield(Value{v.index, i}) {
				return
			}
		}
	}
}

// Members yields the names and values of an object, in document order.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		nodes := v.index.nodes
		for i := v.nodeIndex + 1; i < nodes[v.nodeIndex].next && nodes[i].next < nodes[v.nodeIndex].next; i = nodes[nodes[i].next].next {
			if !yield(Value{v.index, i}, Value{v.index, nodes[i].next}) {
				return
			}
		}
	}
}
