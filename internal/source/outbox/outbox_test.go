package outbox_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/source/outbox"
)

func TestParseOmitsCredentialsFromName(t *testing.T) {
	t.Parallel()
	for rawURL, expected := range map[string]string{
		"postgres://app:s3cret@127.0.0.1:6432/shop?sslmode=disable":             "postgres://127.0.0.1:6432/shop",
		"postgresql://127.0.0.1:5432/shop?password=s3cret&table=billing.outbox": "postgres://127.0.0.1:5432/shop?table=billing.outbox",
		"postgres://app:s3cret%2F%40@[::1]:5432/shop":                           "postgres://[::1]:5432/shop",
		"postgres://app:s3cret@127.0.0.1:1,127.0.0.1:2/shop":                    "postgres://127.0.0.1:1/shop",
	} {
		if parsed, err := outbox.Parse(rawURL); err != nil || parsed.Name != expected {
			t.Errorf("%s: name is %q, error %v; expected %q", rawURL, parsed.Name, err, expected)
		}
	}
}

func TestParseOmitsCredentialsFromErrors(t *testing.T) {
	t.Parallel()
	for rawURL, expected := range map[string]string{
		"postgres://app:12/s3cret@127.0.0.1/shop":                     "percent-encode",
		"postgres://app:s3cret#@127.0.0.1/shop":                       "percent-encode",
		"postgres://app:s3cret%zz@127.0.0.1/shop":                     "percent-encode",
		"postgres://127.0.0.1/shop?password=s3cret%zz":                "query is malformed",
		"postgres://app:s3cret@127.0.0.1/shop?sslmode=maybe":          "sslmode",
		"postgres://app:s3cret@127.0.0.1/shop?table=a%27b":            `table is "a'b"`,
		"postgres://127.0.0.1/shop?password=s3cret&connect_timeout=x": `"x"`,
	} {
		if _, err := outbox.Parse(rawURL); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: error is %v; expected one with %q and without the password", rawURL, err, expected)
		}
	}
}
