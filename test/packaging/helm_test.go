//go:build helm && linux

package packaging

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/oidctest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	severalNodes = "--values=" + chartDirectory + "/examples/several-nodes.yaml"
	// allowLoopback lets a pod deliver to the test's receiver.
	allowLoopback = "--set=flags.allow-networks=127.0.0.0/8"
)

var serviceMonitorArgs = []string{"--set=serviceMonitor.enabled=true", "--set=serviceMonitor.apiKeySecret.name=recapito-metrics"}

func TestChartLint(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, append([]string{severalNodes}, serviceMonitorArgs...)} {
		if output, err := runHelm(t, append([]string{"lint", "--strict", chartDirectory}, args...)...); err != nil {
			t.Errorf("helm lint %q: %v\n%s", args, err, output)
		}
	}
}

func TestChartSingleNode(t *testing.T) {
	t.Parallel()
	volume, receiver := t.TempDir(), testbed.NewReceiver(t)
	release := renderForLoopback(t, volume, allowLoopback)
	release.expectKinds("Deployment", "PersistentVolumeClaim", "Service")
	release.expectRestrictedPod()
	release.expectValues(map[string]any{
		"Deployment.spec.replicas":                             1,
		"Deployment.spec.strategy.type":                        "Recreate",
		podSpec + ".volumes.0.persistentVolumeClaim.claimName": release.getValue("PersistentVolumeClaim.metadata.name"),
		container + ".volumeMounts.0.mountPath":                volume,
	})

	first := release.startPod(nil)
	api := testbed.NewClient(t, first.url, datadir.Dir(volume).APIKey())
	api.Subscribe("acme", receiver.URL, nil)
	id := api.Publish("acme", "order.paid", "{}")
	receiver.WaitForIDs(id)
	first.runCommand("status")
	if export := first.runCommand("export", "--history", "-"); !strings.Contains(export, id) {
		t.Errorf("the export lacks the event %s:\n%s", id, export)
	}
	first.terminate()

	release.startPod(nil)
	api.Get("/v1/tenants/acme/events/" + id).ExpectStatus(http.StatusOK)
}

func TestChartSeveralNodes(t *testing.T) {
	t.Parallel()
	provider, receiver := oidctest.Start(t, oidctest.Behavior{}), testbed.NewReceiver(t)
	secrets := map[string]string{
		"recapito/api-key": testbed.RootKey, "recapito/encryption-key": testbed.EncryptionKey,
		"recapito/redis-url": redistest.Start(t).URL, "recapito/archive-url": pgtest.Start(t).CreateDatabase(t),
		"oidc/client-secret": oidctest.ClientSecret,
	}
	args := append([]string{
		severalNodes, allowLoopback,
		`--set-json=flags.max-payload=2097152`, `--set-json=flags.oidc-role=["CN=ops,OU=$(HOME)=admin","support team=read"]`,
		"--set=flags.redis-prefix=chart,flags.oidc-issuer=" + provider.URL + ",flags.oidc-client-id=" + oidctest.ClientID,
		"--set=secrets.oidc-client-secret.name=oidc,secrets.oidc-client-secret.key=client-secret",
	}, serviceMonitorArgs...)
	release := renderForLoopback(t, t.TempDir(), args...)
	release.expectKinds("Deployment", "Ingress", "PodDisruptionBudget", "Service", "ServiceMonitor")
	release.expectRestrictedPod()
	release.expectValues(map[string]any{
		"Deployment.spec.replicas": 3, "Deployment.spec.strategy.rollingUpdate.maxUnavailable": 0,
		"PodDisruptionBudget.spec.maxUnavailable":                        1,
		"PodDisruptionBudget.spec.selector.matchLabels":                  release.getValue("Deployment.spec.template.metadata.labels"),
		"ServiceMonitor.spec.endpoints.0.port":                           release.getValue("Service.spec.ports.0.name"),
		"ServiceMonitor.spec.endpoints.0.authorization.credentials.name": "recapito-metrics",
		"Ingress.spec.rules.0.http.paths.0.backend.service.name":         release.getValue("Service.metadata.name"),
	})

	first, second := release.startPod(secrets), renderForLoopback(t, t.TempDir(), args...).startPod(secrets)
	if expected := []string{"--max-payload=2097152", "--oidc-role=CN=ops,OU=$(HOME)=admin"}; !slices.Contains(first.args, expected[0]) || !slices.Contains(first.args, expected[1]) {
		t.Errorf("arguments = %q, expected them to include %q", first.args, expected)
	}
	firstAPI, secondAPI := testbed.NewClient(t, first.url, testbed.RootKey), testbed.NewClient(t, second.url, testbed.RootKey)
	firstAPI.Subscribe("acme", receiver.URL, nil)
	id := secondAPI.Publish("acme", "order.paid", "{}")
	receiver.WaitForIDs(id)

	metricsKey := strings.TrimSpace(first.runCommand("keys", "create", "prometheus", "--role", "metrics"))
	metrics := secondAPI.WithKey(metricsKey).Get(release.getValue("ServiceMonitor.spec.endpoints.0.path").(string)).ExpectStatus(http.StatusOK)
	if !strings.Contains(string(metrics.Body), "\nrecapito_archive_up 1\n") {
		t.Errorf("expected recapito_archive_up 1:\n%s", metrics.Body)
	}
	if export := first.runCommand("export", "--history", "-"); !strings.Contains(export, id) {
		t.Errorf("the export lacks the event %s:\n%s", id, export)
	}
	if page := firstAPI.Get("/console/sign-in").Body; !strings.Contains(string(page), "https://hooks.example.com/console/sign-in/oidc") {
		t.Errorf("expected a single sign-on link at the public URL:\n%s", page)
	}
	first.terminate()
	receiver.WaitForIDs(secondAPI.Publish("acme", "order.paid", "{}"))
}

func TestChartRejectsInvalidValues(t *testing.T) {
	t.Parallel()
	for args, expected := range map[string]string{
		"--set=replicaCount=2":                        "cannot share a private Redis",
		"--set=replicas=2":                            "replicas",
		"--set=secrets.redis-ur.name=recapito":        "redis-ur",
		"--set=secrets.redis-url.name=recapito":       "requires secrets.api-key",
		"--set=flags.api-key=0123456789abcdef":        "secrets.api-key",
		"--set=flags.redis-url=redis://:pass@db":      "flags.redis-url holds a secret",
		"--set=flags.listen=:80":                      "listen.port",
		"--set=serviceMonitor.enabled=true":           "metrics role",
		"--set=ingress.enabled=true":                  "ingress.host",
		severalNodes + " --set=flags.archive-url=off": "both set",
		"--set=secrets.api-key.name=a,secrets.encryption-key.name=a,secrets.redis-url.name=a,flags.archive-url=sqlite:///a.db": "no persistent volume",
	} {
		output, err := runHelm(t, append([]string{"template", chartDirectory}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(output, expected) {
			t.Errorf("%s: error = %v, expected one that contains %q:\n%.500s", args, err, expected, output)
		}
	}
}
