//go:build postgres

package pgtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/pgtest"
)

func TestPostgresSuspendsAndRecoversFromKill(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	url := server.CreateDatabase(t)
	pgtest.Exec(t, url, "CREATE TABLE numbers AS SELECT 7 AS number")

	suspendedConn, killedConn := pgtest.Connect(t, url), pgtest.Connect(t, url)
	server.Suspend()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := suspendedConn.Ping(ctx); err == nil {
		t.Error("a suspended server replied")
	}
	server.Resume()
	if err := killedConn.Ping(t.Context()); err != nil {
		t.Fatalf("after Resume: %v", err)
	}

	server.Restart()
	if err := killedConn.Ping(t.Context()); err == nil {
		t.Error("a connection survived Restart")
	}
	var number int
	if err := pgtest.Connect(t, url).QueryRow(t.Context(), "SELECT number FROM numbers").Scan(&number); err != nil || number != 7 {
		t.Fatalf("after Restart: number is %d, error %v; expected 7", number, err)
	}
}
