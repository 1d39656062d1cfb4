package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCheckContactEmails(t *testing.T) {
	t.Parallel()
	valid := []string{"ops@example.com", "First.O'Last+web_hooks@mail.example-1.co.uk", "a@example.xn--p1ai"}
	if err := (&Settings{ContactEmails: valid}).checkContactEmails(); err != nil {
		t.Error(err)
	}
	for _, address := range []string{
		"", "ops", "ops@localhost", "ops@example.com.", "ops@192.0.2.1", "ops@[192.0.2.1]", "Ops <ops@example.com>", " a@example.com",
		"a@example.com\n", "a@example.com\r\nBcc: b@example.com", "a@example.com,b@example.com", `"a"@example.com`, "a..b@example.com",
		"a%example.com@example.org", "=?utf-8?q?a?=@example.com", "é@example.com", strings.Repeat("a", 65) + "@example.com", "OPS@example.com",
	} {
		err := (&Settings{ContactEmails: []string{valid[0], address}}).checkContactEmails()
		if !strings.Contains(fmt.Sprint(err), "contact_emails[1]") {
			t.Errorf("%q: got %v, expected an error for contact_emails[1]", address, err)
		}
	}
	if err := (&Settings{ContactEmails: slices.Repeat(valid, 4)}).checkContactEmails(); !strings.Contains(fmt.Sprint(err), "at most 10") {
		t.Errorf("12 addresses: got %v, expected the limit", err)
	}
}
