// Package lazyregexp compiles a pattern at its first use. A counted repetition such as {1,249} compiles to hundreds of
// kilobytes, which a package-level regexp.MustCompile would allocate in every process.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that returns the compiled pattern. That function panics if pattern is invalid.
func New(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
