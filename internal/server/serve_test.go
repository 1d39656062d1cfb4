package server_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func expectContains(t *testing.T, actual, expected string) {
	t.Helper()
	if !strings.Contains(actual, expected) {
		t.Errorf("expected %q in:\n%s", expected, actual)
	}
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFirstRunWithDefaults(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Private: true, Guarded: true})
	dir := datadir.Dir(node.DataDir)
	id := node.Publish("acme", "order.paid", "{}")
	node.Post("/v1/tenants/acme/subscriptions", testbed.Object{"url": testbed.NewReceiver(t).URL}).ExpectStatus(http.StatusUnprocessableEntity)

	expectContains(t, node.Logs(), dir.APIKeyFile())
	if strings.Contains(node.Logs(), node.Key) {
		t.Error("the log contains the API key")
	}
	if dir.URL() != node.URL {
		t.Errorf("the URL file contains %s, expected %s", dir.URL(), node.URL)
	}
	for path, expected := range map[string]os.FileMode{node.DataDir: 0o700, dir.APIKeyFile(): 0o600, dir.EncryptionKeyFile(): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != expected {
			t.Errorf("%s: %v, %v; expected mode %o", path, info, err, expected)
		}
	}
	second := testbed.New(t, testbed.Options{Private: true})
	expectContains(t, second.ExpectStartFailure("--data-dir", node.DataDir), "in use by another recapito process")

	client := node.Client
	node.Restart() // by kill -9
	client.Get("/v1/tenants/acme/events/" + id).ExpectStatus(http.StatusOK)

	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	socket, err := localredis.Attach(dir.RedisDir())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if localredis.Ping(t.Context(), "unix", strings.TrimPrefix(socket.URL, "unix://")) == nil {
		t.Error("the private Redis is still running after the service exited")
	}
	expectContains(t, node.ExpectStartFailure("--encryption-key", keyring.Generate()), "encrypted with another key")
	if err := os.Remove(dir.EncryptionKeyFile()); err != nil {
		t.Fatal(err)
	}
	expectContains(t, node.ExpectStartFailure(), "restore "+dir.EncryptionKeyFile())
}

func TestErasedDataIsRemovedFromDiskAfterCrash(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Private: true})
	checkErased := func() error {
		paths, _ := filepath.Glob(filepath.Join(datadir.Dir(node.DataDir).RedisDir(), "appendonlydir", "*"))
		for _, path := range paths {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), "hunter2") {
				return errors.New("the payload is still in " + path)
			}
		}
		return nil
	}
	id := node.Publish("acme", "order.paid", `"hunter2"`)
	if checkErased() == nil {
		t.Fatal("the payload is not in the AOF before erasure")
	}
	node.Do(http.MethodDelete, "/v1/tenants/acme/events/"+id, nil).ExpectStatus(http.StatusNoContent)
	node.Restart() // by kill -9
	redistest.WaitUntil(t, checkErased)
}

func TestInvalidSettingsErrorMessages(t *testing.T) {
	t.Parallel()
	for setting, expected := range map[string]string{
		"--timeout=61s":                        "--timeout must be",
		"--retention=1w":                       `expected a value such as "500ms"`,
		"--dead-letter-retention=-1h":          "cannot be negative",
		"--retry-max-attempts=0":               "from 1 to 100",
		"--memory=512":                         "specify a unit",
		"--memory=1,5GiB":                      "expected a size such as",
		"--allow-networks=localhost":           "not a network such as",
		"--proxy=user:hunter2@localhost":       "--proxy must be a URL",
		"--proxy=http://localhost:1/hunter2@x": "percent-encode",
		"--public-url=example.com":             "--public-url must be a URL",
		"--public-url=https://example.com/a":   "as in https://example.com",
		"--tls-cert=cert.pem":                  "must be set together",
		"--api-key=short":                      "at least 16",
		"--encryption-key=hunter2":             "32 bytes in base64",
		"--redis-url=unix:///nowhere":          "recapito keygen",
		"--redis-mode=cluster":                 "need --redis-url",
		"--log-level=loud":                     "use debug, info",
		"--pprof-listen=:0":                    "must be a loopback address",
		"RECAPITO_RETRY_MAX_ATTEMPTS=many":     "RECAPITO_RETRY_MAX_ATTEMPTS: invalid argument",
		"RECAPITO_API_KEY_FILE=/nowhere/a-key": "/nowhere/a-key",
		"PATH=/nowhere":                        "apt install redis-server",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			options := testbed.Options{Private: true, Env: []string{setting}}
			if strings.HasPrefix(setting, "--") {
				options.Env, options.Args = nil, options.Env
			}
			output := testbed.New(t, options).ExpectStartFailure()
			expectContains(t, output, expected)
			if strings.Contains(output, "hunter2") {
				t.Errorf("the error message contains a secret: %s", output)
			}
		})
	}
}

func TestKeysFromKeygenOutputAndUTF16File(t *testing.T) {
	t.Parallel()
	printed := strings.Fields(runCommand(t, nil, "keygen"))
	node := testbed.StartWith(t, testbed.Options{Env: printed})
	apiKey := strings.TrimPrefix(printed[0], "RECAPITO_API_KEY=")
	node.WithKey(apiKey).Publish("acme", "order.paid", "{}")
	node.Get("/v1/tenants").ExpectStatus(http.StatusUnauthorized)

	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(apiKey + "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	node.Restart("--api-key=", "--api-key-file", writeFile(t, saved))
	node.WithKey(apiKey).Get("/v1/tenants").ExpectStatus(http.StatusOK)
}

func TestEveryFlagIsDocumented(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := regexp.MustCompile(`(?m)^ {6}(--[a-z-]+)`).FindAllStringSubmatch(runCommand(t, nil, "serve", "--help"), -1)
	if len(flags) == 0 {
		t.Fatal("--help lists no flags")
	}
	for _, flag := range flags {
		if !strings.Contains(string(manual), "`"+flag[1]+"`") {
			t.Errorf("configuration.md does not document %s", flag[1])
		}
	}
}

func TestConsoleIsMountedNextToAPI(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	node.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if location := node.Get("/").ExpectStatus(http.StatusFound).Header.Get("Location"); location != "/console" {
		t.Errorf("GET / redirects to %q, expected /console", location)
	}
	for _, path := range []string{"/console/sign-in", "/portal", "/portal/enter", "/docs", "/docs/absent"} {
		header := node.Get(path).Header
		expectContains(t, header.Get("Content-Type"), "text/html")
		expectContains(t, header.Get("Content-Security-Policy"), "default-src")
	}
	expectContains(t, node.Get("/consoles").ExpectStatus(http.StatusNotFound).Text("code"), "no_such_route")
	expectContains(t, node.Post("/", nil).ExpectStatus(http.StatusMethodNotAllowed).Header.Get("Allow"), http.MethodGet)
}

func TestProfilerRoutes(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--pprof-listen", "127.0.0.1:0")
	match := regexp.MustCompile(`(http://[0-9.:]+)/debug/pprof/`).FindStringSubmatch(node.Logs())
	if match == nil {
		t.Fatalf("expected the profiler's URL in the log:\n%s", node.Logs())
	}
	profiler := testbed.NewClient(t, match[1], "")
	for _, path := range []string{"", "/", "/heap", "/trace?seconds=0.01"} {
		profiler.Get("/debug/pprof" + path).ExpectStatus(http.StatusOK)
	}
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificate(t)
	node := testbed.Start(t, "--tls-cert", certificate.CertFile, "--tls-key", certificate.KeyFile)
	node.Get("/healthz").ExpectStatus(http.StatusBadRequest)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certificate.Roots}, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	response, err := client.Get("https://" + node.Addr() + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.ProtoMajor != 2 {
		t.Errorf("got %s %s, expected HTTP/2.0 200", response.Proto, response.Status)
	}
}

func TestStalledClientIsDisconnected(t *testing.T) {
	t.Parallel()
	conn, err := net.Dial("tcp", testbed.Start(t).Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n")
	if err := errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the server did not close the connection: %v", err)
	}
}

func TestShutdownDrains(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Private: true})
	receiver := testbed.NewReceiver(t)
	release := receiver.BlockResponses()
	node.Subscribe("acme", receiver.URL, nil)
	id := node.Publish("acme", "order.paid", "{}")
	receiver.WaitForRequests(1)

	node.Signal(syscall.SIGINT)
	node.WaitForLog("shutting down")
	node.Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)
	node.Get("/healthz").ExpectStatus(http.StatusOK)
	node.Get("/v1/tenants/acme/feed?after=now&wait=60s").ExpectStatus(http.StatusOK)
	lateID := node.Publish("acme", "order.paid", "{}")
	release(http.StatusOK)
	if err := node.Wait(); err != nil {
		t.Fatal(err)
	}

	node.Restart()
	if status := node.Get("/v1/tenants/acme/events/" + id).Text("deliveries.0.status"); status != "delivered" {
		t.Errorf("delivery status = %s, expected delivered for an attempt that finished during shutdown", status)
	}
	if requests := receiver.WaitForIDs(lateID); len(requests) != 2 {
		t.Errorf("received %d requests, expected 2", len(requests))
	}
}

func TestShutdownWithRedisSuspended(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	node.Publish("acme", "order.paid", "{}")
	for _, server := range node.Redis.Servers {
		server.Suspend()
	}
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	tempDir := t.TempDir()
	output := runCommand(t, []string{"TMPDIR=" + tempDir}, "demo")
	for _, expected := range []string{"signature verified", "attempt 2", "dead letter", "redriven"} {
		expectContains(t, output, expected)
	}
	if entries, err := os.ReadDir(tempDir); err != nil || len(entries) > 0 {
		t.Errorf("TMPDIR entries after the demo = %v, error = %v; expected none", entries, err)
	}
}
