package packaging

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

type composeService struct {
	Command     any
	Environment map[string]string
	Volumes     []string
}

// TestComposeFile runs the file's three commands as processes, with a directory for each volume.
func TestComposeFile(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docker-compose.yml")
	if err != nil {
		t.Fatal(err)
	}
	var compose struct{ Services map[string]composeService }
	if err := yaml.Unmarshal(regexp.MustCompile(`\$\{\w+:-(.*)\}`).ReplaceAll(text, []byte(`"$1"`)), &compose); err != nil {
		t.Fatal(err)
	}
	volumes := map[string]string{"keys": t.TempDir(), "redis": t.TempDir(), "archive": t.TempDir()}
	// resolvePaths replaces the service's mount points in text with the volume directories.
	resolvePaths := func(service composeService, text string) string {
		var pairs []string
		for _, volume := range service.Volumes {
			parts := strings.Split(volume, ":")
			pairs = append(pairs, parts[1], volumes[parts[0]])
		}
		return strings.NewReplacer(pairs...).Replace(text)
	}
	getArgs := func(service composeService) (list []string) {
		for _, arg := range service.Command.([]any) {
			list = append(list, resolvePaths(service, arg.(string)))
		}
		return list
	}

	runKeygen := func() string {
		if output, err := testbed.NewCommand(t, getArgs(compose.Services["keygen"])...).CombinedOutput(); err != nil {
			t.Fatalf("keygen: %v\n%s", err, output)
		}
		return datadir.Dir(volumes["keys"]).APIKey()
	}
	key := runKeygen()
	if secondKey := runKeygen(); key == "" || secondKey != key {
		t.Fatalf("API key is %q after the first keygen and %q after the second; expected the same non-empty key", key, secondKey)
	}

	redis := compose.Services["redis"]
	settings := strings.TrimPrefix(resolvePaths(redis, redis.Command.(string)), "redis-server")
	server, err := child.Start(exec.Command("sh", "-c", `exec "$0"`+settings, redistest.FindProgram(t)), syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	testbed.WaitUntil(t, func() error {
		return localredis.Ping(context.Background(), "unix", filepath.Join(volumes["redis"], "redis.sock"))
	})

	service := compose.Services["recapito"]
	options := testbed.Options{Private: true, Args: getArgs(service)[1:]}
	for name, value := range service.Environment {
		options.Env = append(options.Env, name+"="+resolvePaths(service, value))
	}
	client := testbed.StartWith(t, options).WithKey(key)
	client.Get("/readyz").ExpectStatus(http.StatusOK)
	client.Publish("acme", "order.paid", "{}")
}
