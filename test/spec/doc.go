// Package spec validates openapi.yaml with Redocly's linter, and type-checks and runs the program in docs/clients.md
// with types from openapi-typescript. It installs npm packages, so it requires a build tag:
//
//	go test -count=1 -tags speccheck ./test/spec
package spec
