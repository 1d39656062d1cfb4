//go:build helm && linux

package packaging

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	chartDirectory = "../../deploy/helm"

	// Paths for release.getValue.
	podSpec   = "Deployment.spec.template.spec"
	container = podSpec + ".containers.0"
)

// runHelm returns helm's standard output or, if it fails, also its standard error. It reads no kubeconfig.
func runHelm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testbed.RequireProgram(t, cmp.Or(os.Getenv("RECAPITO_TEST_HELM"), "helm")), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	output, err := cmd.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		output = append(output, exitErr.Stderr...)
	}
	return string(output), err
}

// release holds the rendered manifests by kind.
type release struct {
	t         *testing.T
	manifests map[string]any
}

// renderForLoopback renders the chart with values that let its pod run here unchanged: a loopback port and dataDirectory.
func renderForLoopback(t *testing.T, dataDirectory string, args ...string) release {
	t.Helper()
	values := fmt.Sprintf("--set=listen.host=127.0.0.1,listen.port=%d,persistence.mountPath=%s", redistest.ReservePort(t), dataDirectory)
	output, err := runHelm(t, append([]string{"template", "recapito", chartDirectory, values}, args...)...)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, output)
	}
	r := release{t, map[string]any{}}
	for decoder := yaml.NewDecoder(strings.NewReader(output)); ; {
		var manifest map[string]any
		if err := decoder.Decode(&manifest); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		r.manifests[manifest["kind"].(string)] = manifest
	}
}

// getValue returns the value at a dot-separated path that starts with a kind, or nil if there is none.
func (r release) getValue(path string) any {
	var value any = r.manifests
	for segment := range strings.SplitSeq(path, ".") {
		if list, isList := value.([]any); isList {
			index, _ := strconv.Atoi(segment)
			value = list[index]
		} else {
			object, _ := value.(map[string]any)
			value = object[segment]
		}
	}
	return value
}

func (r release) expectKinds(expected ...string) {
	r.t.Helper()
	if kinds := slices.Sorted(maps.Keys(r.manifests)); !slices.Equal(kinds, expected) {
		r.t.Fatalf("kinds = %q, expected %q", kinds, expected)
	}
}

func (r release) expectValues(expectedByPath map[string]any) {
	r.t.Helper()
	for path, expected := range expectedByPath {
		if actual := r.getValue(path); actual == nil || !reflect.DeepEqual(actual, expected) {
			r.t.Errorf("%s = %v, expected %v", path, actual, expected)
		}
	}
}

// expectRestrictedPod checks the pod's security settings, and that the Service selects it.
func (r release) expectRestrictedPod() {
	r.t.Helper()
	r.expectValues(map[string]any{
		podSpec + ".automountServiceAccountToken":               false,
		podSpec + ".securityContext.runAsNonRoot":               true,
		podSpec + ".securityContext.seccompProfile.type":        "RuntimeDefault",
		container + ".securityContext.readOnlyRootFilesystem":   true,
		container + ".securityContext.allowPrivilegeEscalation": false,
		container + ".securityContext.capabilities.drop.0":      "ALL",
		"Service.spec.selector":                                 r.getValue("Deployment.spec.template.metadata.labels"),
		"Service.spec.ports.0.targetPort":                       r.getValue(container + ".ports.0.name"),
	})
}

// pod is the real binary, run with the container's arguments and environment. Only PATH is added, as the image does.
type pod struct {
	release
	url       string
	args, env []string
	process   *child.Process
}

// startPod waits until every probe succeeds. secrets maps "NAME/KEY" to the content of a Secret.
func (r release) startPod(secrets map[string]string) *pod {
	r.t.Helper()
	p := &pod{release: r, url: fmt.Sprint("http://127.0.0.1:", r.getValue(container+".ports.0.containerPort"))}
	for _, arg := range r.getValue(container + ".args").([]any) {
		p.args = append(p.args, unescapeDollars(arg.(string)))
	}
	p.env = append(r.resolveEnv(secrets), "PATH="+os.Getenv("PATH"))

	logPath := filepath.Join(r.t.TempDir(), "log")
	var err error
	if p.process, err = child.StartLogged(p.newCommand(p.args...), logPath); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		p.process.Kill()
		if r.t.Failed() {
			log, _ := os.ReadFile(logPath)
			r.t.Logf("log of the pod at %s:\n%s", p.url, log)
		}
	})
	for _, probe := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		r.expectValues(map[string]any{container + "." + probe + ".httpGet.port": r.getValue(container + ".ports.0.name")})
		testbed.WaitUntil(r.t, func() error { return p.runProbe(r.getValue(container + "." + probe + ".httpGet.path").(string)) })
	}
	return p
}

func (r release) resolveEnv(secrets map[string]string) (env []string) {
	r.t.Helper()
	for i := range r.getValue(container + ".env").([]any) {
		variable := fmt.Sprint(container, ".env.", i)
		value, found := r.getValue(variable + ".value").(string)
		if value = unescapeDollars(value); !found {
			reference := fmt.Sprint(r.getValue(variable+".valueFrom.secretKeyRef.name"), "/", r.getValue(variable+".valueFrom.secretKeyRef.key"))
			if value, found = secrets[reference]; !found {
				r.t.Fatalf("%s refers to the unknown secret %s", variable, reference)
			}
		}
		env = append(env, fmt.Sprint(r.getValue(variable+".name"), "=", value))
	}
	return env
}

// unescapeDollars does what the kubelet does to an argument or a variable that has no $(NAME) reference.
func unescapeDollars(text string) string { return strings.ReplaceAll(text, "$$", "$") }

func (p *pod) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(testbed.BuildBinary(p.t), args...)
	cmd.Env, cmd.Dir = p.env, "/"
	return cmd
}

func (p *pod) runProbe(path string) error {
	if p.process.Exited() {
		p.t.Fatalf("the pod exited: %v", p.process.Wait())
	}
	response, err := testbed.NewClient(p.t, p.url, "").TryRequest(http.MethodGet, path, nil)
	if err == nil && response.Status != http.StatusOK {
		return fmt.Errorf("%s returned %d", path, response.Status)
	}
	return err
}

// runCommand returns the standard output of a command that runs as under kubectl exec.
func (p *pod) runCommand(args ...string) string {
	p.t.Helper()
	var stderr strings.Builder
	cmd := p.newCommand(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("recapito %q: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

// terminate requires a clean exit within the grace period after SIGTERM.
func (p *pod) terminate() {
	p.t.Helper()
	p.process.Signal(syscall.SIGTERM)
	graceSeconds := p.getValue(podSpec + ".terminationGracePeriodSeconds").(int)
	select {
	case <-p.process.Done():
	case <-time.After(time.Duration(graceSeconds) * time.Second):
		p.t.Fatal("the pod is still running after its grace period")
	}
	if err := p.process.Wait(); err != nil {
		p.t.Fatalf("the pod exited with %v; expected status 0", err)
	}
}
