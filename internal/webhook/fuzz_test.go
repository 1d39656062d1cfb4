package webhook

import (
	"fmt"
	"net/mail"
	"strings"
	"testing"
	"time"
)

// FuzzParseDuration checks that String round-trips, and that days equal 24 hours each.
func FuzzParseDuration(f *testing.F) {
	f.Add("1.5d12h", int16(90), uint32(1))
	f.Add("106751d23h47m16.854775807s", int16(-1), uint32(0))
	f.Fuzz(func(t *testing.T, text string, dayCount int16, seconds uint32) {
		if parsed, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(Duration(parsed).String()); err != nil || again != parsed {
				t.Errorf("%q is %v, but %q is %v with the error %v", text, parsed, Duration(parsed), again, err)
			}
		}
		days, remainder := time.Duration(dayCount)*24*time.Hour, time.Duration(seconds)*time.Second
		if dayCount < 0 {
			remainder = -remainder
		}
		text = fmt.Sprintf("%dd%ds", dayCount, seconds)
		if parsed, err := ParseDuration(text); err != nil || parsed != days+remainder {
			t.Errorf("%q is %v with the error %v, expected %v", text, parsed, err, days+remainder)
		}
	})
}

// FuzzParseURL checks that the wire form is stable, and that masking hides the password which net/url would send.
func FuzzParseURL(f *testing.F) {
	f.Add("https://u:p%40x@bücher.example:8443/a%2Fb/é?x=%2F&a=é")
	f.Add("http://token@[::1]")
	f.Fuzz(func(t *testing.T, raw string) {
		parsed, err := ParseURL("url", raw)
		if err != nil {
			return
		}
		// The wire form can exceed the length limit of the input.
		if again, err := ParseURL("url", parsed.String()); len(parsed.String()) <= maxURLBytes && (err != nil || again.String() != parsed.String()) {
			t.Errorf("%q has the wire form %q, which parses to %v with the error %v", raw, parsed, again, err)
		}
		masked := maskURL(raw)
		if password, _ := parsed.User.Password(); password != "" && !strings.Contains(masked, ":"+Mask+"@") {
			t.Errorf("%q is masked as %q", raw, masked)
		}
		if unmasked := unmaskURL(masked, raw); unmasked != raw {
			t.Errorf("%q is unmasked as %q", raw, unmasked)
		}
	})
}

// FuzzContactEmails checks that net/mail reads an accepted address as exactly that mailbox.
func FuzzContactEmails(f *testing.F) {
	f.Add("First.O'Last+a@mail.example.com")
	f.Fuzz(func(t *testing.T, address string) {
		if (&Settings{ContactEmails: []string{address}}).checkContactEmails() != nil {
			return
		}
		if parsed, err := mail.ParseAddress(address); err != nil || parsed.String() != "<"+address+">" {
			t.Errorf("%q parses to %v with the error %v", address, parsed, err)
		}
	})
}
