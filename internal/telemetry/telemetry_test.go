package telemetry_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// newFailOnceReceiver returns a receiver that responds to each first attempt with 500.
func newFailOnceReceiver(t *testing.T) *testbed.Receiver {
	t.Helper()
	receiver := testbed.NewReceiver(t)
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Webhook-Attempt") == "1" {
			http.Error(w, "private-response", http.StatusInternalServerError)
		}
	})
	return receiver
}

// addSecrets adds a password, a path and a query to url, none of which may appear in logs or traces.
func addSecrets(url string) string {
	return strings.Replace(url, "//", "//user:private-password@", 1) + "/private-path?token=private-query"
}

func waitForMetrics(t *testing.T, node *testbed.Node, lines ...string) (text string) {
	t.Helper()
	testbed.WaitUntil(t, func() error {
		text = string(node.Get("/metrics").ExpectStatus(http.StatusOK).Body)
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				return fmt.Errorf("no %s in %s", line, regexp.MustCompile(`(?m)^recapito_.*`).FindAllString(text, -1))
			}
		}
		return nil
	})
	return text
}

func TestMetricsAndLog(t *testing.T) {
	t.Parallel()
	downSource := fmt.Sprintf("postgres://user:private-password@127.0.0.1:%d/shop", redistest.ReservePort(t))
	node, receiver := testbed.Start(t, "--retry-base", "10ms", "--memory", "64MiB", "--source", downSource), newFailOnceReceiver(t)
	node.Subscribe("acme", addSecrets(receiver.URL), nil)
	node.Subscribe("acme", receiver.URL, testbed.Object{"retry": testbed.Object{"max_attempts": 1}})
	paused := node.Subscribe("acme", receiver.URL, nil)
	node.Post(paused.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	const events = "/v1/tenants/acme/events"
	node.Post(events, `{"id":"first","type":"order.paid","data":"private-payload"}`).ExpectStatus(http.StatusAccepted)
	node.Post(events, `{"id":"first","type":"order.paid","data":"private-payload"}`).ExpectStatus(http.StatusOK)
	node.Post(events, `{"id":"first","type":"order.paid","data":"other"}`).ExpectStatus(http.StatusConflict)

	text := waitForMetrics(t, node,
		`recapito_events_published_total{result="duplicate"} 1`,
		`recapito_publish_refusals_total{reason="conflict"} 1`,
		`recapito_deliveries_queued_total 3`,
		`recapito_attempts_total{outcome="delivered"} 1`,
		`recapito_attempts_total{outcome="retry"} 1`,
		`recapito_attempts_total{outcome="dead"} 1`,
		`recapito_attempt_failures_total{cause="5xx"} 2`,
		`recapito_attempt_duration_seconds_count 3`,
		`recapito_delivery_latency_seconds_bucket{le="300"} 1`,
		`recapito_deliveries_pending 1`,
		`recapito_dead_letters 1`,
		`recapito_memory_budget_bytes{primary="0"} 6.7108864e+07`,
		`recapito_redis_up 1`)
	if strings.Contains(text, "acme") {
		t.Error("a label contains a tenant's name")
	}
	private := testbed.StartWith(t, testbed.Options{Private: true, ArchiveURL: testbed.ArchiveDefault}) // it has the disk and archive metrics
	assertDocumented(t, text+waitForMetrics(t, private, "recapito_archive_up 1"))

	node.WaitForLog(`"outcome":"dead"`)
	node.WaitForLog(`"outcome":"retry"`)
	if log := node.Logs(); strings.Count(log, `"attempt failed"`) != 2 || strings.Contains(log, "private-") {
		t.Errorf("expected two failed attempts and nothing private in:\n%s", log)
	}

	node.Redis.Kill()
	if text := waitForMetrics(t, node, "recapito_redis_up 0"); strings.Contains(text, "recapito_deliveries_pending") {
		t.Error("recapito_deliveries_pending is reported while Redis is down")
	}
}

func TestFilterOverBudgetIsLogged(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	node.Subscribe("acme", testbed.NewReceiver(t).URL, testbed.Object{"filter": "data.exists(a, data.exists(b, a < b))"})
	node.Publish("acme", "fits", "[0, 0]")
	node.Publish("acme", "too.long", "["+strings.Repeat("0,", 500)+"0]")
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	if log := node.Logs(); strings.Count(log, "exceeded the cost budget") != 1 || !strings.Contains(log, `"subscriptions":1`) {
		t.Errorf("expected one warning about one subscription in:\n%s", log)
	}
}

// assertDocumented checks that the docs list every served metric, and that the alert rules use only served ones.
func assertDocumented(t *testing.T, metrics string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/observability.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`# TYPE (recapito_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !bytes.Contains(manual, []byte("`"+name[1]+"`")) {
			t.Errorf("observability.md lacks %s", name[1])
		}
	}
	alerts, err := os.ReadFile("../../deploy/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, series := range regexp.MustCompile(`recapito_\w+(\{\w+="\w+"\})?`).FindAllString(string(alerts), -1) {
		if !strings.Contains(metrics, "\n"+series) {
			t.Errorf("alerts.yml uses %s, which no node serves", series)
		}
	}
}

func TestAttemptsJoinThePublishersTrace(t *testing.T) {
	t.Parallel()
	const traceID, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	sink, receiver := testbed.NewReceiver(t), newFailOnceReceiver(t)
	node := testbed.StartWith(t, testbed.Options{
		Args: []string{"--retry-base", "10ms"},
		Env:  []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.URL},
	})
	node.Subscribe("acme", addSecrets(receiver.URL), nil)
	node.WithHeader("traceparent", "00-"+traceID+"-"+callerSpan+"-01").Publish("acme", "order.paid", `"private-payload"`)
	if actual := receiver.WaitForRequests(2)[0].Header.Get("Traceparent"); actual != "" {
		t.Errorf("the endpoint was sent the trace context %s", actual)
	}
	if err := node.Terminate(); err != nil { // which flushes the spans
		t.Fatal(err)
	}

	spans := map[string][]*traces.Span{}
	for _, request := range sink.Requests() {
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(request.Body, &export); err != nil || bytes.Contains(request.Body, []byte("private-")) {
			t.Fatalf("expected spans with nothing private, got %v: %q", err, request.Body)
		}
		for _, span := range export.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			spans[span.GetName()] = append(spans[span.GetName()], span)
		}
	}
	if len(spans["publish"]) != 1 || len(spans["attempt"]) != 2 {
		t.Fatalf("expected a publish and two attempts, got %v", spans)
	}
	publish, errorCount := spans["publish"][0], 0
	if hex.EncodeToString(publish.GetParentSpanId()) != callerSpan {
		t.Errorf("the publish span is not a child of the caller's span: %v", publish)
	}
	for _, attempt := range spans["attempt"] {
		if hex.EncodeToString(attempt.GetTraceId()) != traceID || !bytes.Equal(attempt.GetParentSpanId(), publish.GetSpanId()) ||
			len(attempt.GetLinks()) != 1 || !bytes.Equal(attempt.GetLinks()[0].GetSpanId(), publish.GetSpanId()) {
			t.Errorf("the attempt span is not a linked child of the publish span: %v", attempt)
		}
		if attempt.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR {
			errorCount++
		}
	}
	if errorCount != 1 {
		t.Errorf("%d attempts are marked as errors, expected 1", errorCount)
	}
}
