// Package outboxtest sets up an outbox table as a user would.
package outboxtest

import (
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// CreateTable runs the output of `recapito outbox schema` with these arguments on a database.
func CreateTable(t testbed.T, databaseURL string, args ...string) {
	t.Helper()
	schema, err := testbed.NewCommand(t, append([]string{"outbox", "schema"}, args...)...).Output()
	if err != nil {
		t.Fatalf("recapito outbox schema: %v", err)
	}
	pgtest.Exec(t, databaseURL, string(schema))
}
