// Package archivetest gives tests an empty archive database.
package archivetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// PostgresVariable names the environment variable that holds the URL of a PostgreSQL server for tests.
const PostgresVariable = "RECAPITO_TEST_POSTGRES_URL"

// T is the part of testing.TB that this package needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	TempDir() string
}

// NewURL returns the URL of an empty archive: a new schema on the server in PostgresVariable if that is set,
// and otherwise a SQLite file.
func NewURL(t T) string {
	t.Helper()
	if serverURL := os.Getenv(PostgresVariable); serverURL != "" {
		return NewSchemaURL(t, serverURL)
	}
	return NewSQLiteURL(t)
}

// NewSQLiteURL returns the URL of a SQLite file that does not exist yet.
func NewSQLiteURL(t T) string { return "sqlite://" + filepath.Join(t.TempDir(), "archive.db") }

// NewSchemaURL creates a schema on a PostgreSQL server, and returns a URL that selects it.
func NewSchemaURL(t T, serverURL string) string {
	t.Helper()
	ctx, schema := context.Background(), "test_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(ctx, serverURL)
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, "CREATE SCHEMA "+schema)
	}
	if err != nil {
		t.Fatalf("create a schema: %v", err)
	}
	parsed, _ := url.Parse(serverURL) // pgx has accepted it
	query := parsed.Query()
	query.Set("search_path", schema)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}
