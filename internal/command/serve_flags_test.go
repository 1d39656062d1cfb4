package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/server"
)

func TestURLsWithPasswordsAreReadFromFiles(t *testing.T) {
	t.Parallel()
	resolveFiles := func(redisText, proxyText string) (server.Config, error) {
		args := []string{"--api-key=0123456789abcdef", "--encryption-key=" + keyring.Generate(), "--data-dir=" + t.TempDir()}
		for name, text := range map[string]string{"redis-url-file": redisText, "proxy-file": proxyText} {
			path := filepath.Join(t.TempDir(), name)
			if err := os.WriteFile(path, []byte(text+"\r\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			args = append(args, "--"+name+"="+path)
		}
		serve, flags := serveFlags{Config: server.DefaultConfig()}, pflag.NewFlagSet("serve", pflag.ContinueOnError)
		serve.register(flags)
		if err := flags.Parse(args); err != nil {
			t.Fatal(err)
		}
		return serve.resolve()
	}
	const redisURL, proxyURL = "redis://:password@127.0.0.1:1", "http://user:password@127.0.0.1:2"
	if config, err := resolveFiles(redisURL, proxyURL); err != nil || config.Storage.URL != redisURL || config.Egress.Proxy.String() != proxyURL {
		t.Errorf("Redis URL = %q, proxy = %v, error = %v; expected the files' contents", config.Storage.URL, config.Egress.Proxy, err)
	}
	// A blank file must not select the private Redis, or bypass the proxy.
	for flag, texts := range map[string][2]string{"--redis-url-file": {"", proxyURL}, "--proxy-file": {redisURL, ""}} {
		if _, err := resolveFiles(texts[0], texts[1]); err == nil || !strings.Contains(err.Error(), flag+" is blank") {
			t.Errorf("error = %v; expected that %s is blank", err, flag)
		}
	}
}
