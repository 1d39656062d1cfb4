package server_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestShutdownDelayAppliesOnlyAfterAProbe(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Args: []string{"--shutdown-delay", "1d"}})
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}

	node.Restart()
	node.Get("/readyz").ExpectStatus(http.StatusOK)
	node.Signal(syscall.SIGTERM)
	node.WaitForValue("/readyz", "code", "not_ready")
	for range 50 {
		node.Publish("acme", "order.paid", "{}")
	}
	node.Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)
}

func TestUnsupportedOpenTelemetryValuesAreIgnored(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + testbed.NewReceiver(t).URL, "OTEL_TRACES_EXPORTER=console", "OTEL_SDK_DISABLED=maybe",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_RESOURCE_ATTRIBUTES=no-value", "OTEL_TRACES_SAMPLER=sometimes",
	}})
	node.Publish("acme", "order.paid", "{}")
	for _, expected := range []string{"OTEL_TRACES_EXPORTER", "OTEL_SDK_DISABLED", "OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_RESOURCE_ATTRIBUTES"} {
		node.WaitForLog(expected)
	}
}

func TestExportRejectsAStalePrivateRedis(t *testing.T) {
	t.Parallel()
	private := testbed.StartWith(t, testbed.Options{Private: true})
	private.Publish("acme", "order.paid", "{}")
	runExport := func() (string, error) {
		output, err := testbed.NewCommand(t, "export", "-", "--data-dir", private.DataDir).CombinedOutput()
		return string(output), err
	}
	startAndStop := func(node *testbed.Node) {
		node.Restart()
		node.Get("/healthz").ExpectStatus(http.StatusOK)
		if err := node.Terminate(); err != nil {
			t.Fatal(err)
		}
	}
	if err := private.Terminate(); err != nil {
		t.Fatal(err)
	}
	external := testbed.New(t, testbed.Options{})
	external.DataDir = private.DataDir
	startAndStop(external)
	if output, err := runExport(); err == nil || !strings.Contains(output, "is stale") {
		t.Fatalf("got %v; expected an error about the stale Redis: %s", err, output)
	}

	startAndStop(private)
	if output, err := runExport(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
