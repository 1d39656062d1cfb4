package brokerurl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/source/brokerurl"
)

func TestParse(t *testing.T) {
	t.Parallel()
	u, err := brokerurl.Parse("amqp://me%40example.com:p@ss%2F+:x@a,b:1,[::1]/%2F?queue=a+b", "queue")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %s %s %s %s %s", u.User, u.Password, u.ListAddresses("9"), u.Path, u.Options.Get("queue"), u.Name)
	if expected := "me@example.com p@ss/+:x [a:9 b:1 [::1]:9] / a b amqp://a,b:1,[::1]/%2F"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestErrorsOmitCredentials(t *testing.T) {
	t.Parallel()
	for rawURL, expected := range map[string]string{
		"amqps://user:secret/secret@host/":              "percent-encode",
		"amqps://user:secret?secret@host/":              "percent-encode",
		"amqps://user:secret#secret@host/":              "percent-encode",
		"amqps://user:secret%zz@host/":                  "percent-encode",
		"amqps://user:secret/":                          "host 1",
		"amqps://user:secret@a,/":                       "host 2",
		"amqps://user:secret@host:65536/":               "host 1",
		"amqps://host/?password=secret":                 `"password" is not a known option`,
		"amqps://host/?tls-ca=a":                        "did you mean tls_ca?",
		"amqps://host/?queue=a&queue=b":                 "2 times",
		"amqps://host/?queue=":                          "empty",
		"amqps://host/?tls_cert=a":                      "together",
		"amqps://host/?tls_ca=brokerurl.go":             "no certificate",
		"amqp://user:secret@host/?tls_server_name=host": "requires TLS",
	} {
		u, err := brokerurl.Parse(rawURL, "queue")
		if err == nil {
			err = u.CheckTLS(u.Scheme == "amqps", "use amqps://")
		}
		if text := fmt.Sprint(err); !strings.Contains(text, expected) || strings.Contains(text, "secret") {
			t.Errorf("%s: got %q, expected %q and no password", rawURL, text, expected)
		}
	}
}
