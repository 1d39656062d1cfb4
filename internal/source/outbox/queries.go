package outbox

import (
	"fmt"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/source"
)

// A row's queue column is mainQueue until the row is deferred. The rows of a tenant that cannot publish move to a
// queue named after the tenant, so that reading the main queue never has to skip them.
const (
	mainQueue = ""
	// invalidQueue holds invalid rows while the list of invalid messages is full. No tenant can publish with this name.
	invalidQueue = "_invalid"
)

const (
	// stalledNodeTimeout is when PostgreSQL ends the session of a node that holds the lock and does not respond.
	stalledNodeTimeout = source.PublishTimeout + 5*time.Second
	// advisoryLockClass is "rcpt" in ASCII. The other half of the lock's key is the table's OID.
	advisoryLockClass = 0x72637074
	// maxCountedRows bounds the work of measuring the backlog.
	maxCountedRows = 10_000
	// maxQueuesPerBatch is the number of deferred queues that share one batch.
	maxQueuesPerBatch = 100
)

// rowColumns are the fields of a row, in order. The envelope is built by the server so that every value, such as
// an infinite deliver_at or a NULL tag, reaches validation instead of failing the query.
const rowColumns = `o.queue, o.seq, o.uid::text, o.tenant,
	json_strip_nulls(json_build_object('tenant', o.tenant, 'type', o.type, 'id', o.id, 'tags', o.tags,
		'ordering_key', o.ordering_key, 'deliver_at', o.deliver_at, 'timestamp', o.created_at))::text,
	o.data::text`

// queries holds the SQL for one table.
type queries struct {
	checkPrivileges, probeMain, probeDeferred, lock string
	readMain, listDeferredQueues, readDeferred      string
	deleteRows, moveRows, measureBacklog            string
}

func newQueries(quotedTable string) queries {
	expand := strings.NewReplacer(
		"{table}", quotedTable, "{oid}", "'"+quotedTable+"'::regclass::oid", "{columns}", rowColumns,
		"{stalled_ms}", fmt.Sprint(stalledNodeTimeout.Milliseconds()), "{query_ms}", fmt.Sprint(queryTimeout.Milliseconds()),
		"{lock_class}", fmt.Sprint(advisoryLockClass), "{max_counted}", fmt.Sprint(maxCountedRows),
	).Replace
	return queries{
		checkPrivileges: expand(`SELECT has_table_privilege({oid}, 'SELECT') AND has_table_privilege({oid}, 'UPDATE')
			AND has_table_privilege({oid}, 'DELETE')`),

		probeMain:     expand(`SELECT (SELECT seq FROM {table} WHERE queue = '' ORDER BY seq LIMIT 1) IS NOT NULL`),
		probeDeferred: expand(`SELECT (SELECT min(queue) FROM {table} WHERE queue > '') IS NOT NULL`),

		// The settings last for the transaction. An outbox's statistics are always stale, so the planner is held to
		// the index. The commit is asynchronous: rows that a crash restores are published again as duplicates.
		lock: expand(`SELECT pg_try_advisory_xact_lock({lock_class}, {oid}::int) FROM concat(
			set_config('idle_in_transaction_session_timeout', '{stalled_ms}', true), set_config('tcp_user_timeout', '{stalled_ms}', true),
			set_config('statement_timeout', '{query_ms}', true), set_config('synchronous_commit', 'off', true),
			set_config('enable_seqscan', 'off', true), set_config('enable_sort', 'off', true), set_config('jit', 'off', true))`),

		// The last column is true for a row that must follow its tenant's deferred rows.
		readMain: expand(`SELECT {columns},
				o.tenant <> '' AND (SELECT d.seq FROM {table} d WHERE d.queue = o.tenant COLLATE "C" ORDER BY d.seq LIMIT 1) IS NOT NULL
			FROM {table} o WHERE o.queue = '' ORDER BY o.seq LIMIT $1`),

		// One index lookup for each queue, however many rows it has.
		listDeferredQueues: expand(`WITH RECURSIVE queues (name) AS (
				SELECT min(queue) FROM {table} WHERE queue > $1
				UNION ALL
				SELECT (SELECT min(queue) FROM {table} WHERE queue > name) FROM queues WHERE name IS NOT NULL
			) SELECT name FROM queues WHERE name IS NOT NULL LIMIT $2`),
		readDeferred: expand(`SELECT {columns}, false FROM unnest($1::text[]) AS q (name),
			LATERAL (SELECT * FROM {table} WHERE queue = q.name ORDER BY seq LIMIT $2) o`),

		// BETWEEN bounds the index scan if the planner applies ANY as a filter.
		deleteRows: expand(`DELETE FROM {table} WHERE queue = $1 AND seq BETWEEN $2 AND $3 AND seq = ANY ($4)`),
		moveRows:   expand(`UPDATE {table} SET queue = $5 WHERE queue = $1 AND seq BETWEEN $2 AND $3 AND seq = ANY ($4)`),

		measureBacklog: expand(`SELECT
				CASE WHEN count(*) < {max_counted} THEN count(*) ELSE greatest(count(*), pg_stat_get_live_tuples({oid})) END,
				coalesce(extract(epoch FROM clock_timestamp() - min(created_at) FILTER (WHERE isfinite(created_at))), 0)::float8
			FROM (SELECT created_at FROM {table} ORDER BY queue, seq LIMIT {max_counted}) oldest`),
	}
}
