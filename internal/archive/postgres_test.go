//go:build postgres

package archive

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/pgtest"
)

func TestPostgresListsATenantThatIsNewerThanItsStatistics(t *testing.T) {
	t.Parallel()
	const newTenant, eventCount, limit = 999, 200_000, 100
	url := pgtest.Start(t, "fsync=off", "autovacuum=off").URL
	// A plan that reads all of the tenant's rows for each row of the page takes over ten seconds.
	a, err := Open(t.Context(), url+"&statement_timeout=3000")
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	const insert = `INSERT INTO events (tenant_id, seq, id, type, accepted_at, data_size, is_open, block_id)
		SELECT tenant, seq, 'e' || seq, 'order.paid', seq, 1, false, 1
		FROM generate_series($1::INT, $2::INT) AS tenant, generate_series(1, $3::INT) AS seq`
	pgtest.Exec(t, url, insert, 1, 50, 400)
	pgtest.Exec(t, url, "ANALYZE")
	pgtest.Exec(t, url, insert, newTenant, newTenant, eventCount)

	headers, err := a.FindEvents(t.Context(), EventQuery{Tenant: newTenant, Low: 1, High: eventCount, Limit: limit})
	if err != nil || len(headers) != limit || headers[0].Seq != eventCount {
		t.Fatalf("got %d events and error %v; expected the newest %d", len(headers), err, limit)
	}
}
