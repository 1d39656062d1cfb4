package compat

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// TestConfidentialValuesReachOnlyTheEndpoint sets every confidential setting, then runs a rotation, a failure and a redrive.
func TestConfidentialValuesReachOnlyTheEndpoint(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--retry-base", "10ms", "--retry-max-attempts", "2", "--log-level", "debug")

	tokens := testbed.NewReceiver(t)
	tokens.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"hunter2-token"}`)
	})
	certificate := testbed.NewCertificate(t)
	keyLine := strings.Split(certificate.KeyPEM, "\n")[2] // a single line, because JSON would escape the newlines
	endpoint := testbed.NewUnstartedReceiver(t)
	endpoint.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Pair}, ClientAuth: tls.RequireAnyClientCert}
	endpoint.StartTLS()
	endpoint.SetStatus(http.StatusInternalServerError)

	sub := node.Subscribe("acme", endpoint.URL+"/visible-path", testbed.Object{
		"secret":  "hunter2-the-first-secret",
		"headers": testbed.Object{"X-Key": "hunter2-header"},
		"oauth2":  testbed.Object{"token_url": strings.Replace(tokens.URL, "//", "//u:hunter2-password@", 1), "client_id": "a", "client_secret": "hunter2-client"},
		"tls":     testbed.Object{"ca": certificate.CertPEM, "client_cert": certificate.CertPEM, "client_key": certificate.KeyPEM},
	})
	node.Post(sub.Path+"/secret/rotate", `{"secret":"hunter2-the-second-secret"}`).ExpectStatus(http.StatusOK)

	// A PATCH with the masked values must keep the stored values.
	masked := node.Get(sub.Path).ExpectStatus(http.StatusOK)
	node.Do(http.MethodPatch, sub.Path, testbed.Object{"headers": masked.Value("headers"), "oauth2": masked.Value("oauth2"), "tls": masked.Value("tls")}).ExpectStatus(http.StatusOK)

	event := "/v1/tenants/acme/events/" + node.Publish("acme", "order.paid", `{}`)
	delivery := node.WaitForValue(event, "deliveries.0.status", "dead").Text("deliveries.0.id")
	endpoint.SetStatus(http.StatusOK)
	node.Post("/v1/tenants/acme/dead-letters/"+delivery+"/redrive", nil).ExpectStatus(http.StatusAccepted)
	node.WaitForValue(event, "deliveries.0.status", "delivered")
	if header := endpoint.WaitForRequests(3)[2].Header; header.Get("X-Key") != "hunter2-header" || header.Get("Authorization") != "Bearer hunter2-token" {
		t.Errorf("request headers = %v, expected the stored X-Key and the OAuth2 token", header)
	}

	for source, text := range map[string]string{
		"the subscription": string(masked.Body),
		"the list":         string(node.Get("/v1/tenants/acme/subscriptions").ExpectStatus(http.StatusOK).Body),
		"the delivery":     string(node.Get("/v1/tenants/acme/deliveries/" + delivery).ExpectStatus(http.StatusOK).Body),
		"the log":          node.Logs(),
		"Redis":            readAOFContents(t, node),
	} {
		if !strings.Contains(text, sub.ID) {
			t.Errorf("%s does not contain subscription id %s, so the leak check is vacuous", source, sub.ID)
		}
		if strings.Contains(text, "hunter2") || strings.Contains(text, keyLine) {
			t.Errorf("%s contains a confidential value", source)
		}
	}
}

// readAOFContents returns the concatenated append-only files, which contain every write to Redis.
func readAOFContents(t *testing.T, node *testbed.Node) string {
	t.Helper()
	var contents strings.Builder
	for _, server := range node.Redis.Servers {
		paths, _ := filepath.Glob(filepath.Join(server.Dir, "appendonlydir", "*.aof"))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			contents.Write(data)
		}
	}
	return contents.String()
}
