// Package outbox reads events from a transactional outbox table in PostgreSQL.
//
// It reads the oldest committed rows and deletes them once they are stored. There is no cursor, so a transaction
// that commits late is not skipped. It polls instead of using LISTEN, because NOTIFY serializes the application's
// commits on a global lock, and LISTEN does not work through a transaction pooler.
package outbox

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/recapito/recapito/internal/lazyregexp"
	"github.com/recapito/recapito/internal/source"
)

// DefaultTable is the table of a URL that has no table parameter.
const DefaultTable = "recapito_outbox"

//go:embed schema.sql
var schema string

var getTableNamePattern = lazyregexp.New(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$`)

// FormatSchema returns the DDL that creates table.
func FormatSchema(table string) (string, error) {
	quotedTable, err := quoteTable(table)
	return strings.ReplaceAll(schema, "{table}", quotedTable), err
}

func quoteTable(table string) (string, error) {
	if !getTableNamePattern().MatchString(table) {
		return "", fmt.Errorf("table is %.140q; expected NAME or SCHEMA.NAME, each up to 63 of the characters a-z, 0-9 and _", table)
	}
	return pgx.Identifier(strings.Split(table, ".")).Sanitize(), nil
}

// Parse parses a libpq connection URL, with the additional parameter table. It does not connect.
func Parse(rawURL string) (source.Source, error) {
	parsed, err := url.Parse(rawURL)
	// An unescaped /, ? or # in a password ends the authority, which would put the password in the source's name.
	if err != nil || strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.Fragment, "@") {
		return source.Source{}, errors.New("expected postgres://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode a password, as in %2F for /")
	}
	parameters, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return source.Source{}, errors.New("the URL's query is malformed; percent-encode its values")
	}
	table := cmp.Or(parameters.Get("table"), DefaultTable)
	quotedTable, err := quoteTable(table)
	if err != nil {
		return source.Source{}, err
	}
	config, err := pgx.ParseConfig(rawURL)
	if err != nil {
		// The outer error quotes the URL.
		return source.Source{}, cmp.Or(errors.Unwrap(err), errors.New("a connection parameter is invalid"))
	}
	configureConnection(config)

	name := "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User)
	if table != DefaultTable {
		name += "?table=" + table
	}
	connect := func(ctx context.Context) (source.Adapter, error) { return openReader(ctx, config, quotedTable) }
	return source.Source{Name: name, Connect: connect}, nil
}

func configureConnection(config *pgx.ConnConfig) {
	delete(config.RuntimeParams, "table")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "recapito")
	// Unnamed statements work through a transaction pooler, and are planned for the table's current size.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, queryTimeout)
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
}
