//go:build postgres

package outbox_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/outbox"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// readerTest is a database with an outbox table, and a reader of it.
type readerTest struct {
	*testing.T
	url    string
	conn   *pgx.Conn
	reader source.Adapter
}

func TestPostgresReader(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "fsync=off")
	schema, err := outbox.FormatSchema(outbox.DefaultTable)
	if err != nil {
		t.Fatal(err)
	}
	for name, run := range map[string]func(*readerTest){
		"late commit":           testLateCommit,
		"two readers":           testTwoReaders,
		"deferred tenant":       testDeferredTenant,
		"many deferred tenants": testManyDeferredTenants,
		"unretained row":        testUnretainedRow,
		"large rows":            testLargeRows,
		"backlog":               testBacklog,
		"dropped table":         testDroppedTable,
		"missing privilege":     testMissingPrivilege,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rt := &readerTest{T: t, url: server.CreateDatabase(t)}
			rt.conn = pgtest.Connect(t, rt.url)
			rt.execute(schema)
			rt.reader = rt.mustOpenReader()
			run(rt)
		})
	}
}

func (t *readerTest) openReader() (source.Adapter, error) {
	parsed, err := outbox.Parse(t.url)
	if err != nil {
		return nil, err
	}
	return parsed.Connect(t.Context())
}

func (t *readerTest) mustOpenReader() source.Adapter {
	reader, err := t.openReader()
	t.expectNoError(err)
	t.Cleanup(reader.Close)
	return reader
}

func (t *readerTest) expectNoError(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *readerTest) execute(sql string, args ...any) {
	t.Helper()
	_, err := t.conn.Exec(t.Context(), sql, args...)
	t.expectNoError(err)
}

// insertRows inserts rows whose data are the numbers first to last.
func (t *readerTest) insertRows(tenant string, first, last int) {
	t.execute("INSERT INTO recapito_outbox (tenant, type, data) SELECT $1, 'a', to_json(n) FROM generate_series($2::int, $3) n", tenant, first, last)
}

// transferBatch reads one batch and acknowledges it with each tenant's outcome, which defaults to Done.
// It returns "tenant:data" for each row that is Done.
func (t *readerTest) transferBatch(outcomesByTenant map[string]source.Outcome) (done []string) {
	t.Helper()
	messages, err := t.reader.Read(t.Context(), 10*time.Millisecond)
	t.expectNoError(err)
	outcomes := make([]source.Outcome, len(messages))
	for i, message := range messages {
		var event struct { // webhook.ParseTenantEvent would reject the row with an empty tenant
			Tenant string
			Data   json.RawMessage
		}
		t.expectNoError(json.Unmarshal(message.Body, &event))
		var isSet bool
		if outcomes[i], isSet = outcomesByTenant[event.Tenant]; !isSet {
			outcomes[i], done = source.Done, append(done, fmt.Sprintf("%s:%.10s", event.Tenant, event.Data))
		}
	}
	if len(messages) > 0 {
		t.expectNoError(t.reader.Acknowledge(t.Context(), outcomes))
	}
	return done
}

// transferRows calls transferBatch until count rows are Done.
func (t *readerTest) transferRows(count int, outcomesByTenant map[string]source.Outcome) (done []string) {
	t.Helper()
	redistest.WaitUntil(t, func() error {
		if done = append(done, t.transferBatch(outcomesByTenant)...); len(done) < count {
			return fmt.Errorf("%d of %d rows are done", len(done), count)
		}
		return nil
	})
	return done
}

func (t *readerTest) expectRows(got []string, expected ...string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Fatalf("rows are %.300s; expected %.300s", fmt.Sprint(got), fmt.Sprint(expected))
	}
}

func testLateCommit(t *readerTest) {
	late, err := pgtest.Connect(t, t.url).Begin(t.Context())
	t.expectNoError(err)
	_, err = late.Exec(t.Context(), "INSERT INTO recapito_outbox (tenant, type, data) VALUES ('late', 'a', '1')")
	t.expectNoError(err)
	t.insertRows("acme", 2, 2)
	t.expectRows(t.transferBatch(nil), "acme:2")
	t.expectNoError(late.Commit(t.Context()))
	t.expectRows(t.transferBatch(nil), "late:1")
	t.expectRows(t.transferBatch(nil))
}

func testTwoReaders(t *readerTest) {
	t.insertRows("acme", 1, 1)
	other := t.mustOpenReader()
	first, err := other.Read(t.Context(), 0)
	t.expectNoError(err)
	t.expectRows(t.transferBatch(nil))

	other.Close()
	second, err := t.reader.Read(t.Context(), redistest.WaitTimeout)
	t.expectNoError(err)
	if len(first) != 1 || len(second) != 1 || first[0].Identity != second[0].Identity || first[0].Identity == "" {
		t.Fatalf("the readers got %v and %v; expected one message with the same identity", first, second)
	}
	t.expectNoError(t.reader.Acknowledge(t.Context(), []source.Outcome{source.Failed}))
	t.expectRows(t.transferBatch(nil), "acme:1")
}

func testDeferredTenant(t *readerTest) {
	t.insertRows("throttled", 1, 1200)
	t.insertRows("acme", 1, 1)
	t.expectRows(t.transferRows(1, map[string]source.Outcome{"throttled": source.Deferred}), "acme:1")

	// Another node keeps the tenant's new rows behind the deferred ones.
	t.reader = t.mustOpenReader()
	t.insertRows("throttled", 1201, 1210)
	var expected []string
	for n := range 1210 {
		expected = append(expected, fmt.Sprint("throttled:", n+1))
	}
	t.expectRows(t.transferRows(len(expected), nil), expected...)
}

func testManyDeferredTenants(t *readerTest) {
	t.execute("INSERT INTO recapito_outbox (tenant, type, data) SELECT 't' || n, 'a', '1' FROM generate_series(100, 349) n")
	outcomes := map[string]source.Outcome{}
	for n := 100; n <= 349; n++ {
		outcomes[fmt.Sprint("t", n)] = source.Deferred
	}
	t.expectRows(t.transferBatch(outcomes))
	delete(outcomes, "t349")
	t.expectRows(t.transferRows(1, outcomes), "t349:1")
}

func testUnretainedRow(t *readerTest) {
	t.insertRows("", 1, 1)
	t.insertRows("acme", 2, 2)
	t.expectRows(t.transferBatch(map[string]source.Outcome{"": source.Unretained, "acme": source.Unretained}))
	t.insertRows("acme", 3, 3)
	t.expectRows(t.transferRows(3, nil), "acme:3", ":1", "acme:2")
}

func testLargeRows(t *readerTest) {
	t.execute("INSERT INTO recapito_outbox (tenant, type, data) SELECT 'acme', 'a', to_json(repeat('x', 9000000)) FROM generate_series(1, 3)")
	if first, second := t.transferBatch(nil), t.transferBatch(nil); len(first) != 2 || len(second) != 1 {
		t.Errorf("the batches have %d and %d rows of 9 MB; expected 2 and 1", len(first), len(second))
	}
}

func testBacklog(t *readerTest) {
	t.execute("INSERT INTO recapito_outbox (tenant, type, data, created_at) VALUES ('acme', 'a', '1', now() - interval '1 hour')")
	t.insertRows("acme", 2, 3)
	backlog, err := t.reader.MeasureBacklog(t.Context())
	if err != nil || backlog.Count != 3 || backlog.OldestAge.Truncate(time.Hour) != time.Hour {
		t.Errorf("backlog is %+v, error %v; expected 3 rows and an age of one hour", backlog, err)
	}
}

func testDroppedTable(t *readerTest) {
	t.execute("DROP TABLE recapito_outbox")
	if _, err := t.reader.Read(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("error is %v; expected one that says that the table does not exist", err)
	}
}

func testMissingPrivilege(t *readerTest) {
	t.execute("REVOKE DELETE ON recapito_outbox FROM CURRENT_USER")
	if _, err := t.openReader(); err == nil || !strings.Contains(err.Error(), "expected SELECT, UPDATE and DELETE") {
		t.Errorf("error is %v; expected one that names the privileges", err)
	}
}
