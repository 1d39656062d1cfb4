package email

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	t.Parallel()
	for rawURL, expected := range map[string]string{
		"smtp://user:secret@mail.example.com":                "smtp://mail.example.com:587 starttls=true",
		"smtp://10.0.0.1:25":                                 "smtp://10.0.0.1:25 starttls=true",
		"smtp://localhost.example.com":                       "starttls=true",
		"smtps://user:secret@mail.example.com/":              "smtps://mail.example.com:465 starttls=false",
		"smtp://user:secret@localhost:25":                    "smtp://localhost:25 starttls=false",
		"smtp://[::1]":                                       "smtp://[::1]:587 starttls=false",
		"smtp://127.0.0.1?starttls=true":                     "starttls=true",
		"smtp://mail.example.com?starttls=false":             "starttls=false",
		"smtp://user:secret@mail.example.com?starttls=false": "unencrypted",
		"smtp://mail.example.com?starttls=no":                "expected true or false",
		"smtps://mail.example.com?starttls=true":             "always uses TLS",
		"smtp://localhost?tls_server_name=mail":              "requires TLS",
		"smtp://user:secret/secret@mail.example.com":         "percent-encode",
		"smtp://secret@mail.example.com":                     "both a user name and a password",
		"smtp://a.example.com,b.example.com":                 "one host",
		"user:secret@mail.example.com":                       "starts with smtp://",
	} {
		server, err := ParseURL(rawURL)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(server.Name, " starttls=", server.usesStartTLS)
		}
		if !strings.Contains(got, expected) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, expected %q and no password", rawURL, got, expected)
		}
	}
}
