package outbox

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// prepareProbes saves the parsing and planning of each poll, which is most of an idle outbox's cost to PostgreSQL.
// It does nothing behind a connection pooler, which reports a process id of its own, and may not support session state.
func (r *reader) prepareProbes(ctx context.Context) error {
	var backendPID uint32
	if err := r.conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&backendPID); err != nil || backendPID != r.conn.PgConn().PID() {
		return err
	}
	// A cached plan must use the index even if the table is empty now.
	if _, err := r.conn.Exec(ctx, "SET enable_seqscan = off; SET enable_sort = off; SET jit = off"); err != nil {
		return fmt.Errorf("configure the session: %w", err)
	}
	r.probeNames = map[string]string{r.queries.probeMain: "probe_main", r.queries.probeDeferred: "probe_deferred"}
	for sql, name := range r.probeNames {
		if _, err := r.conn.Prepare(ctx, name, sql); err != nil {
			return fmt.Errorf("prepare the poll query: %w", err)
		}
	}
	return nil
}

// runProbe returns the result of a probe query. After an error the connection must be closed.
// It writes a prepared probe's messages itself: pgx starts a 15 ms timer for each write, which wakes an idle process
// even though it is stopped. The timer guards against a full socket buffer, which these few bytes cannot fill.
func (r *reader) runProbe(ctx context.Context, sql string) (hasRows bool, err error) {
	name, isPrepared := r.probeNames[sql]
	if !isPrepared {
		return r.queryBool(ctx, sql)
	}
	frontend := r.conn.PgConn().Frontend()
	frontend.SendBind(&pgproto3.Bind{PreparedStatement: name})
	frontend.SendExecute(&pgproto3.Execute{})
	frontend.SendSync(&pgproto3.Sync{})
	for err = frontend.Flush(); err == nil; {
		var received pgproto3.BackendMessage
		received, err = r.conn.PgConn().ReceiveMessage(ctx)
		switch message := received.(type) {
		case *pgproto3.DataRow:
			hasRows = string(message.Values[0]) == "t"
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return hasRows, err
		}
	}
	return false, err
}
