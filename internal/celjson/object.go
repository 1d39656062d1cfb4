package celjson

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxLinearSearch is the number of names up to which comparing each is faster than building a hash table.
const maxLinearSearch = 32

// Names is the ordered set of an object's member names.
type Names struct {
	list    [][]byte
	indexes map[string]int // nil for up to maxLinearSearch names
}

// NewNames returns an empty set for up to capacity names.
func NewNames(capacity int) Names {
	names := Names{list: make([][]byte, 0, capacity)}
	if capacity > maxLinearSearch {
		names.indexes = make(map[string]int, capacity)
	}
	return names
}

// Add appends name unless it is present, and returns its index.
func (n *Names) Add(name []byte) int {
	if index := findName(n, name); index >= 0 {
		return index
	}
	if n.indexes != nil {
		n.indexes[string(name)] = len(n.list)
	}
	n.list = append(n.list, name)
	return len(n.list) - 1
}

func findName[Text ~string | ~[]byte](n *Names, name Text) int {
	if n.indexes != nil {
		if index, found := n.indexes[string(name)]; found {
			return index
		}
		return -1
	}
	for index, candidate := range n.list {
		if len(candidate) == len(name) && string(candidate) == string(name) {
			return index
		}
	}
	return -1
}

// NewObject returns a CEL map that iterates in the order of names. It calls getValue with the index of each name,
// and returns the first value that is an error.
func NewObject(names Names, getValue func(index int) ref.Val) ref.Val {
	values := make([]lazyValue, len(names.list))
	for index := range values {
		if values[index].converted = getValue(index); types.IsError(values[index].converted) {
			return values[index].converted
		}
	}
	return &object{names: names, values: values}
}

// object is a traits.Mapper with string keys and a stable iteration order.
type object struct {
	source *lazyValue // nil if the object is from NewObject
	names  Names
	values []lazyValue   // nil until loadMembers
	keys   traits.Lister // nil until the first iteration
}

// loadMembers reads the members from o.source. Of duplicate names, the last value is used.
func (o *object) loadMembers() {
	if o.values != nil {
		return
	}
	memberCount := o.source.json.Len()
	o.names, o.values = NewNames(memberCount), make([]lazyValue, memberCount)
	for name, value := range o.source.json.Members() {
		o.values[o.names.Add(name.Unquoted())] = lazyValue{json: value, verbatim: o.source.verbatim}
	}
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	o.loadMembers()
	if name, ok := key.(types.String); ok {
		if index := findName(&o.names, name); index >= 0 {
			return o.values[index].get(), true
		}
	}
	return nil, false
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Size() ref.Val {
	o.loadMembers()
	return types.Int(len(o.names.list))
}

func (o *object) Iterator() traits.Iterator {
	if o.keys == nil {
		o.loadMembers()
		keys := make([]ref.Val, len(o.names.list))
		for index, name := range o.names.list {
			keys[index] = types.String(name)
		}
		o.keys = types.NewRefValList(types.DefaultTypeAdapter, keys)
	}
	return o.keys.Iterator()
}

func (o *object) Equal(other ref.Val) ref.Val {
	otherMap, ok := other.(traits.Mapper)
	if !ok || o.Size() != otherMap.Size() {
		return types.False
	}
	for index, name := range o.names.list {
		if value, found := otherMap.Find(types.String(name)); !found || types.Equal(o.values[index].get(), value) != types.True {
			return types.False
		}
	}
	return types.True
}

func (o *object) Type() ref.Type { return types.MapType }

func (o *object) Value() any { return o }

func (o *object) ConvertToType(target ref.Type) ref.Val {
	switch target {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	}
	return types.NewErr("type conversion error from 'map' to '%s'", target.TypeName())
}

func (o *object) ConvertToNative(target reflect.Type) (any, error) {
	return nil, fmt.Errorf("type conversion error from 'map' to '%v'", target)
}
