package console_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// sample is a delivered request and the verification snippets that the signing page shows for it.
type sample struct {
	Headers  map[string]string `json:"headers"`
	Body     string            `json:"body"`
	Key      string            `json:"key"`
	Snippets map[string]string `json:"snippets"`
}

// Each driver prints, for each sample, whether its snippet accepts the delivery, an altered body, and no headers.
const (
	nodeDriver = `
for (const { headers, body, key, snippets } of JSON.parse(process.argv[1])) {
  const { verify } = await import("data:text/javascript," + encodeURIComponent(snippets.node));
  console.log(verify(headers, Buffer.from(body), key), verify(headers, Buffer.from(body + " "), key), verify({}, Buffer.from(body), key));
}`
	pythonDriver = `
import json, sys
for s in json.loads(sys.argv[1]):
    exec(s["snippets"]["python"])
    body = s["body"].encode()
    print(verify(s["headers"], body, s["key"]), verify(s["headers"], body + b" ", s["key"]), verify({}, body, s["key"]))`
	goDriver = `package main
import ("fmt"; "net/http")
func try(verify func(http.Header, []byte, string) error, headers map[string]string, body, key string) {
	header := http.Header{}
	for name, value := range headers { header.Set(name, value) }
	fmt.Println(verify(header, []byte(body), key) == nil, verify(header, []byte(body+" "), key) == nil, verify(http.Header{}, []byte(body), key) == nil)
}
func main() {}`
)

func TestSnippetsVerifyRealDeliveries(t *testing.T) {
	t.Parallel()
	samples := collectSamples(t)
	runDriver := func(t *testing.T, samples []sample, command *exec.Cmd) {
		command.Dir = t.TempDir() // outside the module, so a snippet can import only the standard library
		output, err := command.CombinedOutput()
		if expected := strings.Repeat("true false false\n", len(samples)); err != nil || strings.ToLower(string(output)) != expected {
			t.Errorf("%v, for %d samples:\n%s", err, len(samples), output)
		}
	}
	encodeSamples := func(samples []sample) string {
		encoded, _ := json.Marshal(samples)
		return string(encoded)
	}
	t.Run("Node", func(t *testing.T) {
		t.Parallel()
		runDriver(t, samples, exec.Command(testbed.RequireProgram(t, "node"), "--input-type=module", "-e", nodeDriver, encodeSamples(samples)))
	})
	t.Run("Python", func(t *testing.T) {
		t.Parallel()
		symmetric := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return strings.HasPrefix(s.Key, signer.PublicKeyPrefix) })
		runDriver(t, symmetric, exec.Command(testbed.RequireProgram(t, "python3"), "-c", pythonDriver, encodeSamples(symmetric)))
	})
	t.Run("Go", func(t *testing.T) {
		t.Parallel()
		sources := []string{goDriver}
		for i, s := range samples {
			name := fmt.Sprint("verify", i)
			code := strings.Replace(s.Snippets["go"], "func verify", "func "+name, 1)
			sources = append(sources, fmt.Sprintf("package main\n%s\nfunc init() { try(%s, %#v, %q, %q) }", code, name, s.Headers, s.Body, s.Key))
		}
		args, directory := []string{"run"}, t.TempDir()
		for i, source := range sources {
			args = append(args, filepath.Join(directory, fmt.Sprintf("part%02d.go", i)))
			if err := os.WriteFile(args[i+1], []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		runDriver(t, samples, exec.Command("go", args...))
	})
}

func collectSamples(t *testing.T) (samples []sample) {
	node := testbed.Start(t)
	cases := []object{
		{"signatures": []signer.Scheme{signer.IDBound}, "header_names": object{"signature": "X-Acme-Sig", "timestamp": "X-Acme-Time", "id": "X-Acme-Id"}},
		{"signatures": []signer.Scheme{signer.Timestamped}, "secret_encoding": "hex"},
		{"signatures": []signer.Scheme{signer.Standard}, "secret_encoding": "base64"},
	}
	for _, scheme := range signer.Schemes() {
		cases = append(cases, object{"signatures": []signer.Scheme{scheme}})
	}
	browser := signInToConsole(t, node, node.Key)
	for i, settings := range cases {
		tenant, receiver := fmt.Sprint("tenant", i), testbed.NewReceiver(t)
		subscription := node.Subscribe(tenant, receiver.URL, settings)
		node.Publish(tenant, "order.paid", `{"name": "Zoë"}`)
		request := receiver.WaitForRequests(1)[0]
		page := browser.get("/console/tenants/" + tenant + "/endpoints/" + subscription.ID + "/signing?reveal=yes").expect(200)

		next := sample{Headers: map[string]string{}, Body: string(request.Body), Key: getText(page.findByID("current-secret")), Snippets: map[string]string{}}
		if strings.Contains(page.source, `id="public-key"`) {
			next.Key = getText(page.findByID("public-key"))
		}
		for name := range request.Header {
			next.Headers[strings.ToLower(name)] = request.Header.Get(name)
		}
		for _, code := range findElements(page.root, "pre") {
			id := getAttribute(code, "id")
			next.Snippets[id[strings.LastIndex(id, "-")+1:]] = code.FirstChild.Data
		}
		samples = append(samples, next)
	}
	return samples
}
