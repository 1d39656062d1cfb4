package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	sourceApplicationID = "app_000000000000000000000000001"
	sourceEndpointID    = "ep_000000000000000000000000001"
)

// startSvixMock serves what Recapito never returns: ids that differ from uids, header values and a transformation.
func startSvixMock(t *testing.T, endpointURL string) string {
	const application = "/api/v1/app/" + sourceApplicationID
	const endpoint = application + "/endpoint/" + sourceEndpointID
	responses := map[string]string{
		"/api/v1/event-type": `{"done":true,"data":[{"name":"order.paid","description":"Paid","schemas":{"1":{"required":["total"]}}}]}`,
		"/api/v1/app":        `{"done":false,"iterator":"-2","data":[]}`,
		"/api/v1/app-2":      `{"done":true,"data":[{"id":"` + sourceApplicationID + `","uid":"acme","name":"Acme","rateLimit":100,"metadata":{"plan":"pro"}}]}`,

		application + "/endpoint": fmt.Sprintf(
			`{"done":true,"data":[{"id":%q,"uid":"main.eu","url":%q,"version":3,"filterTypes":["order.paid"],"channels":["eu"],"metadata":{}}]}`, sourceEndpointID, endpointURL),
		endpoint + "/secret":         `{"key":"` + svixSecret + `"}`,
		endpoint + "/headers":        `{"headers":{"x-team":"billing"},"sensitive":["Authorization"]}`,
		endpoint + "/transformation": `{"enabled":true}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := responses[r.URL.Path+r.URL.Query().Get("iterator")]
		if !ok || r.Method != http.MethodGet {
			t.Errorf("the source got the unexpected request %s %s", r.Method, r.URL)
		}
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func runCopyScript(t *testing.T, args []string, exitCode int, expectedTexts ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testbed.RequireProgram(t, "python3"), append([]string{"../../docs/svix-copy.py"}, args...)...)
	cmd.Env = append(os.Environ(), "SOURCE_TOKEN="+testbed.RootKey, "TARGET_TOKEN="+testbed.RootKey)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitCode || strings.Contains(string(output), "whsec_") {
		t.Fatalf("exit code = %d, expected %d and no secret in the output:\n%s", cmd.ProcessState.ExitCode(), exitCode, output)
	}
	for _, text := range expectedTexts {
		if !strings.Contains(string(output), text) {
			t.Errorf("the output does not contain %q:\n%s", text, output)
		}
	}
}

func TestSvixCopyScript(t *testing.T) {
	t.Parallel()
	first, second, receiver := testbed.Start(t), testbed.Start(t), testbed.NewReceiver(t)
	mockURL := startSvixMock(t, receiver.URL)
	const application, endpoint = "/api/v1/app/acme", "/api/v1/app/acme/endpoint/main.eu"
	sendMessage := func(node *testbed.Node) string {
		return node.Post(application+"/msg", `{"eventType":"order.paid","channels":["eu"],"payload":{}}`).ExpectStatus(http.StatusAccepted).Text("id")
	}

	runCopyScript(t, []string{mockURL, first.URL}, 1,
		"event types: 1, applications: 1, endpoints: 1, problems: 2", "header 'Authorization'", "acme/main.eu: its transformation")
	messageID := sendMessage(first)
	verifySvixRequest(t, receiver.WaitForRequests(1)[0], messageID, svixSecret)
	expectEqual(t, "x-team", receiver.Requests()[0].Header.Get("x-team"), "billing")

	// Recapito hides header values, so a copy from it is complete once they are set on the target.
	runCopyScript(t, []string{first.URL, second.URL}, 1, "header 'x-team'")
	second.Do(http.MethodPatch, endpoint+"/headers", `{"headers":{"X-Team":"billing"}}`).ExpectStatus(http.StatusNoContent)
	rotatedSecret := first.Post(endpoint+"/secret/rotate", nil).ExpectStatus(http.StatusOK).Text("key")
	runCopyScript(t, []string{first.URL, second.URL}, 0, "endpoints: 1, problems: 0")
	messageID = sendMessage(second)
	verifySvixRequest(t, receiver.WaitForRequests(2)[1], messageID, rotatedSecret)
	copiedApplication, copiedEndpoint := second.Get(application), second.Get(endpoint)
	expectEqual(t, "copied fields",
		[]string{copiedApplication.Text("throttleRate"), copiedApplication.Text("metadata.plan"), copiedEndpoint.Text("channels.0"), copiedEndpoint.Text("eventTypes.0")},
		[]string{"100", "pro", "eu", "order.paid"})
	expectEqual(t, "schema", second.Get("/api/v1/event-type/order.paid").Text("schemas.1.required.0"), "total")

	runCopyScript(t, []string{"--keep-ids", mockURL, second.URL}, 1)
	expectEqual(t, "secret", second.Get("/api/v1/app/"+sourceApplicationID+"/endpoint/"+sourceEndpointID+"/secret").Text("key"), svixSecret)
}
