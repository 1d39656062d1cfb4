//go:build postgres

package archive

import (
	"context"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/pgtest"
)

func TestPostgresTransactionsOverrideUnsafeDefaults(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t, "fsync=off", "synchronous_commit=off", "default_transaction_isolation=serializable").URL
	a, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	err = a.runInTransaction(t.Context(), func(ctx context.Context, tx transaction) error {
		for name, expected := range map[string]string{
			"synchronous_commit": "on", "transaction_isolation": "read committed", "idle_in_transaction_session_timeout": "10s", "enable_bitmapscan": "off",
		} {
			if values, err := queryValues[string](ctx, tx, "SHOW "+name); err != nil || values[0] != expected {
				t.Errorf("%s is %v, error %v; expected %s", name, values, err, expected)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), url+"&default_transaction_read_only=on"); err == nil || !strings.Contains(err.Error(), "failed to connect") {
		t.Fatalf("opening a read-only server returned %v; expected a connection error", err)
	}
}
