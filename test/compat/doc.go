// Package compat tests the real service against receivers that share no code with it: third-party
// verification libraries and the examples in docs. It is a separate module to keep those libraries out of the root go.mod.
package compat
