// Package upgrade tests the migration of a store with the binary that wrote it, built from the git history.
// Its tests have the build tag upgrade; `make test-upgrade` runs them.
package upgrade
