// Package script holds the store's Lua scripts, and links each with the modules that it requires.
//
// The linker also resolves the PascalCase globals, which are the entries of record.Layouts and record.ConstantGroups.
// A constant such as DeliveryStatus.DEAD becomes a literal, and a predicate such as DeliveryStatus.isOpen a function.
// A layout has these members, each generated only for the scripts that use it:
//
//	X.decode(packed)             returns a table with all fields
//	X.decodeInto(table, packed)  sets all fields in table
//	X.encode(table)              returns the packed record
//	X.reset(table)               sets all fields to their zero values
//	X.reader('a', 'b')           a function (packed, offset) that returns only a and b; offset is optional
//	X.writer('a', 'b')           a function (a, b) that returns the packed record, with the other fields zero
//	X.offsetOf('a')              the 1-based offset of the content of a, which must follow only fixed-size fields
//	X.EMPTY                      the packed record with all fields zero
package script

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"sync"
)

//go:embed lua
var luaFiles embed.FS

var getLinker = sync.OnceValue(func() *linker { return newLinker(luaFiles) })

// Script is a Lua script that runs on one partition, whose key prefix is KEYS[1].
type Script struct {
	Name string
	// WaitsForReplicas is set if the call succeeds only after replicas have acknowledged its writes.
	WaitsForReplicas bool
	// AddsData is set if Redis rejects the script above maxmemory.
	AddsData   bool
	IsReadOnly bool
	// Source returns the linked source and its SHA-1. Linking is lazy, since most commands run no script.
	Source func() (source, sha string)
}

func newScript(name, shebang string) *Script {
	return &Script{Name: name, AddsData: shebang == addsData, IsReadOnly: shebang == readOnly, Source: sync.OnceValues(func() (string, string) {
		body, err := getLinker().link(name)
		if err != nil {
			panic(err) // the sources are embedded, and a test links them all
		}
		source := shebang + "\n" + body
		sum := sha1.Sum([]byte(source))
		return source, hex.EncodeToString(sum[:])
	})}
}

func (s *Script) withReplicaWait() *Script {
	s.WaitsForReplicas = true
	return s
}
