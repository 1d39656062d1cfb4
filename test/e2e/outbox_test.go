//go:build postgres

package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/recapito/recapito/test/testutil/outboxtest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const insertRows = "INSERT INTO recapito_outbox (tenant, type, data) "

func TestPostgresOutbox(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "fsync=off")
	for name, run := range map[string]func(t *testing.T, databaseURL string){
		"documented examples": testDocumentedOutboxExamples,
		"columns":             testOutboxColumns,
		"invalid rows":        testInvalidRows,
		"full invalid list":   testFullInvalidList,
		"throttled tenant":    testThrottledOutboxTenant,
		"publish rate":        testOutboxPublishRate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			databaseURL := server.CreateDatabase(t)
			outboxtest.CreateTable(t, databaseURL)
			run(t, databaseURL)
		})
	}
}

// waitForOutboxRows waits until count rows of the outbox satisfy condition.
func waitForOutboxRows(t *testing.T, databaseURL, condition string, count int) {
	t.Helper()
	conn := pgtest.Connect(t, databaseURL)
	testbed.WaitUntil(t, func() error {
		var got int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM recapito_outbox WHERE "+condition).Scan(&got); err != nil || got == count {
			return err
		}
		return fmt.Errorf("%d rows satisfy %s; expected %d", got, condition, count)
	})
}

// runClientCommand returns the output and the exit code of a command that calls node.
func runClientCommand(t *testing.T, node *testbed.Node, args ...string) (output string, exitCode int) {
	cmd := testbed.NewCommand(t, append(args, "--url", node.URL, "--api-key", node.Key)...)
	combined, _ := cmd.CombinedOutput()
	return string(combined), cmd.ProcessState.ExitCode()
}

// requestConsolePage signs in with the root key, sends the request, and returns the page after any redirects.
func requestConsolePage(t *testing.T, node *testbed.Node, method, path string) string {
	t.Helper()
	jar, _ := cookiejar.New(nil) // cannot fail without options
	browser := &http.Client{Jar: jar}
	response, err := browser.PostForm(node.URL+"/console/sign-in", url.Values{"key": {node.Key}})
	if err == nil {
		response.Body.Close()
		request, _ := http.NewRequestWithContext(t.Context(), method, node.URL+path, nil)
		response, err = browser.Do(request)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// markPaid is the Go example in docs/sources.md.
//
//nolint:errcheck // Rollback fails after a commit
func markPaid(ctx context.Context, db *sql.DB, tenant string, orderID int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, `UPDATE orders SET status = 'paid' WHERE id = $1`, orderID); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO recapito_outbox (tenant, type, data) VALUES ($1, 'order.paid', $2)`,
		tenant, fmt.Sprintf(`{"order":%d}`, orderID))
	if err != nil {
		return err
	}
	return tx.Commit()
}

// readSourcesExample returns the first code block of a language in docs/sources.md.
func readSourcesExample(t *testing.T, language string) string {
	page, err := os.ReadFile("../../docs/sources.md")
	_, rest, isFound := strings.Cut(string(page), "```"+language+"\n")
	if !isFound {
		t.Fatalf("sources.md has no %s block: %v", language, err)
	}
	example, _, _ := strings.Cut(rest, "```")
	return example
}

func testDocumentedOutboxExamples(t *testing.T, databaseURL string) {
	node, receiver := startNode(t, "--source", databaseURL), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	pgtest.Exec(t, databaseURL, "CREATE TABLE orders (id int, status text)")
	pgtest.Exec(t, databaseURL, readSourcesExample(t, "sql"))
	expectContains(t, string(receiver.WaitForRequests(1)[0].Body), `"data":{"order": 42, "total": 19.90}`)

	if code, err := os.ReadFile("outbox_test.go"); err != nil || !strings.Contains(string(code), readSourcesExample(t, "go")) {
		t.Fatalf("the Go example differs from markPaid (%v)", err)
	}
	db, err := sql.Open("pgx", databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := markPaid(t.Context(), db, "acme", 43); err != nil {
		t.Fatal(err)
	}
	expectContains(t, string(receiver.WaitForRequests(2)[1].Body), `"data":{"order":43}`)
	waitForOutboxRows(t, databaseURL, "true", 0)
}

func testOutboxColumns(t *testing.T, databaseURL string) {
	const data = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é\u0000","z":null}`
	pgtest.Exec(t, databaseURL, "CREATE SCHEMA billing")
	outboxtest.CreateTable(t, databaseURL, "--table", "billing.order")
	sourceFile := filepath.Join(t.TempDir(), "sources")
	if err := os.WriteFile(sourceFile, []byte("\uFEFF"+databaseURL+"\r\n\r\n"+databaseURL+"&table=billing.order\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	node, receiver := startNode(t, "--source-file", sourceFile), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	node.WaitForValue("/v1/status", "sources.#", "2")

	pgtest.Exec(t, databaseURL, `INSERT INTO billing.order (tenant, type, data, id, tags, ordering_key, deliver_at) VALUES
		('acme', 'a', '1', 'scheduled', NULL, NULL, now() + interval '1 day'),
		('acme', 'a', '1', 'scheduled', NULL, NULL, NULL),
		('acme', 'b', $1, 'labelled', '{x,"y z"}', 'key', NULL)`, data)
	expectContains(t, string(receiver.WaitForIDs("labelled")[0].Body), `"data":`+data)
	expectFields(t, node.Get(acme+"/events/labelled"), object{"type": "b", "tags.1": "y z", "ordering_key": "key"})
	if node.Get(acme+"/events/scheduled").Text("deliver_at") == "" {
		t.Error("the event has no deliver_at")
	}
	expectFields(t, node.Get(acme+"/events"), object{"items.#": 2})
}

func testInvalidRows(t *testing.T, databaseURL string) {
	node, receiver := startNode(t, "--source", databaseURL), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	node.Do(http.MethodPut, "/v1/event-types/strict", object{"schema": object{"type": "object"}}).ExpectStatus(http.StatusOK)
	pgtest.Exec(t, databaseURL, `INSERT INTO recapito_outbox (id, tenant, type, data, tags, deliver_at) VALUES
		('by-cli', 'acme', 'strict', '1', NULL, NULL),
		('by-console', 'acme', 'strict', '"<script>"', NULL, NULL),
		(NULL, '', 'a', '1', NULL, NULL),
		(NULL, '_system', 'a', '1', NULL, NULL),
		(NULL, 'leaving', 'a', '1', '{{a},{NULL}}', NULL),
		(NULL, 'leaving', 'a', '1', NULL, 'infinity'),
		('valid', 'acme', 'a', '1', NULL, NULL)`)
	waitForOutboxRows(t, databaseURL, "true", 0)
	receiver.WaitForIDs("valid")
	expectContains(t, string(node.Get("/metrics").Body), "recapito_invalid_messages 6\n", `result="invalid",source="postgres://127.0.0.1:`)
	list := node.Get("/v1/invalid-messages")
	expectFields(t, list, object{"items.#": 6, "items.0.error.field": "deliver_at", "items.5.tenant": "acme"})
	expectContains(t, string(node.Get("/v1/tenants/_system/feed").Body), "source.invalid_message", list.Text("items.5.id"))

	exportFile := filepath.Join(t.TempDir(), "backup.jsonl")
	mustRunCommand(t, node, "export", exportFile)
	restored := startNode(t)
	mustRunCommand(t, restored, "import", exportFile)
	messagePath := "/v1/invalid-messages/" + list.Text("items.0.id")
	expectContains(t, string(restored.Get(messagePath).Body), string(node.Get(messagePath).Body))

	node.Do(http.MethodDelete, "/v1/tenants/leaving", nil)
	mustRunCommand(t, node, "import", exportFile) // must not restore the deleted tenant's messages
	output, _ := runClientCommand(t, node, "status")
	expectContains(t, output, "4 invalid messages")
	output, _ = runClientCommand(t, node, "invalid-messages", "get", list.Text("items.5.id"))
	expectContains(t, output, `"by-cli"`, list.Text("items.5.error.detail"))

	pagePath := "/console/invalid-messages/" + list.Text("items.4.id")
	expectContains(t, requestConsolePage(t, node, http.MethodGet, "/console"), "4 invalid messages")
	expectContains(t, requestConsolePage(t, node, http.MethodGet, "/console/invalid-messages"), pagePath)
	expectContains(t, requestConsolePage(t, node, http.MethodPost, pagePath+"/retry"), "form-error", "&lt;script&gt;")

	node.Do(http.MethodDelete, "/v1/event-types/strict", nil).ExpectStatus(http.StatusNoContent)
	expectContains(t, requestConsolePage(t, node, http.MethodPost, pagePath+"/retry"), "Event published.")
	output, exitCode := runClientCommand(t, node, "invalid-messages", "retry", "--all")
	if expectContains(t, output, "still invalid: 2 of 3 messages"); exitCode == 0 {
		t.Error("retry --all exited with 0, although messages are still invalid")
	}
	receiver.WaitForIDs("by-cli", "by-console")

	expectContains(t, requestConsolePage(t, node, http.MethodPost, "/console/invalid-messages/"+list.Text("items.2.id")+"/discard"), "Message discarded.")
	output, _ = runClientCommand(t, node, "invalid-messages", "discard", "--all", "--yes")
	expectContains(t, output, list.Text("items.3.id"))
	expectFields(t, node.Get("/v1/status"), object{"invalid_messages": 0})
}

func testFullInvalidList(t *testing.T, databaseURL string) {
	// Each row takes 12 MB of the list's 32 MiB.
	pgtest.Exec(t, databaseURL, insertRows+"SELECT 'acme', 'a', to_json(repeat('x', 9000000)) FROM generate_series(1, 3)")
	node := startNode(t, "--source", databaseURL)
	waitForOutboxRows(t, databaseURL, "queue = '_invalid'", 1)
	pgtest.Exec(t, databaseURL, insertRows+"VALUES ('acme', 'a', '1')")
	node.WaitForValue(acme+"/events", "items.#", "1")

	node.Do(http.MethodDelete, "/v1/invalid-messages/"+node.Get("/v1/invalid-messages?limit=1").Text("items.0.id"), nil).ExpectStatus(http.StatusNoContent)
	waitForOutboxRows(t, databaseURL, "true", 0)
	expectFields(t, node.Get("/v1/status"), object{"invalid_messages": 2})
}

func testThrottledOutboxTenant(t *testing.T, databaseURL string) {
	args := []string{"--source", databaseURL, "--memory", strconv.Itoa(memoryBudget)}
	node, receiver := startNodeWith(t, testbed.Options{Args: args, ArchiveURL: testbed.ArchiveOff}), testbed.NewReceiver(t)
	paused := node.Subscribe("acme", receiver.URL, nil)
	node.Post(paused.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	node.Subscribe("small", receiver.URL, nil)
	random := rand.NewChaCha8([32]byte{})
	for n := 0; node.Post(acme+"/events/batch", buildLargeBatch(random, makeIDs(fmt.Sprint("large-", n), largeBatchSize))).Status != http.StatusTooManyRequests; n++ {
		if n > 2*memoryBudget/(largeEventBytes*largeBatchSize) {
			t.Fatal("the tenant was never throttled")
		}
	}

	pgtest.Exec(t, databaseURL, insertRows+"SELECT 'acme', 'a', to_json(repeat('x', 1000)) FROM generate_series(1, 600)")
	pgtest.Exec(t, databaseURL, "INSERT INTO recapito_outbox (id, tenant, type, data) VALUES ('other', 'small', 'a', '1')")
	receiver.WaitForIDs("other")
	waitForOutboxRows(t, databaseURL, "queue = 'acme'", 600)

	node.Do(http.MethodDelete, paused.Path, nil).ExpectStatus(http.StatusNoContent)
	waitForOutboxRows(t, databaseURL, "true", 0)
}

func testOutboxPublishRate(t *testing.T, databaseURL string) {
	node := startNode(t, "--source", databaseURL)
	node.Do(http.MethodPut, acme, `{"limits": {"publish_rate": {"count": 10, "per": "1h"}}}`).ExpectStatus(http.StatusCreated)
	pgtest.Exec(t, databaseURL, insertRows+"SELECT 'acme', 'a', to_json(n) FROM generate_series(1, 40) n")
	pgtest.Exec(t, databaseURL, insertRows+"VALUES ('other', 'a', '1')")
	waitForOutboxRows(t, databaseURL, "true", 30)

	node.Do(http.MethodPut, acme, `{"limits": {"publish_rate": {"count": 25, "per": "1s"}}}`).ExpectStatus(http.StatusOK)
	waitForOutboxRows(t, databaseURL, "true", 0)
	feed := node.WaitForValue(acme+"/feed?limit=100", "items.#", "40")
	for i := range 40 {
		if n := feed.Int(fmt.Sprintf("items.%d.data", i)); n != i+1 {
			t.Fatalf("event %d has the data %d; expected the rows in order", i+1, n)
		}
	}
}

func TestPostgresOutboxOutage(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "fsync=off")
	databaseURL := server.CreateDatabase(t)
	observer, receiver := startNode(t), testbed.NewReceiver(t)
	observer.Subscribe("acme", receiver.URL, nil)
	node := observer.StartPeer("--source", databaseURL)
	expectContains(t, observer.WaitForValue("/v1/status", "sources.0.state", "down").Text("sources.0.error"), "recapito outbox schema")

	outboxtest.CreateTable(t, databaseURL)
	observer.WaitForValue("/v1/status", "sources.0.state", "up")
	server.Kill()
	name := observer.WaitForValue("/v1/status", "sources.0.state", "down").Text("sources.0.name")
	output, _ := runClientCommand(t, observer, "status")
	expectContains(t, output, name+"\tdown")
	expectContains(t, requestConsolePage(t, observer, http.MethodGet, "/console"), name, ">Down<")
	expectContains(t, string(node.Get("/metrics").Body), `recapito_source_up{source="`+name+`"} 0`)

	server.Restart()
	pgtest.Exec(t, databaseURL, insertRows+"VALUES ('acme', 'a', '1')")
	receiver.WaitForRequests(1)
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	expectFields(t, observer.Get("/v1/status"), object{"sources": ""})
	if strings.Contains(node.Logs()+output, "password-") {
		t.Errorf("the password is in:\n%s\n%s", node.Logs(), output)
	}
}
