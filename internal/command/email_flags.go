package command

import (
	"errors"
	"fmt"
	"net/mail"
	"time"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/email"
	"github.com/recapito/recapito/internal/webhook"
)

// emailFlags holds --smtp-url, --smtp-url-file, --smtp-from and --email-interval.
type emailFlags struct {
	url      keyFlags
	from     string
	interval time.Duration
}

func (f *emailFlags) register(flags *pflag.FlagSet) {
	f.url.register(flags, "smtp-url", "send email to subscriptions' contacts through the SMTP server at this `URL`")
	flags.StringVar(&f.from, "smtp-from", "", "the sender `address` of email, such as 'Acme <webhooks@example.com>'")
	f.interval = email.DefaultInterval
	flags.Var((*durationValue)(&f.interval), "email-interval", "after a burst of 5, minimum time between one tenant's emails to one address")
}

func (f *emailFlags) resolve() (settings email.Settings, err error) {
	if f.interval < email.MinInterval || f.interval > email.MaxInterval {
		return settings, fmt.Errorf("--email-interval is %s; expected 1s to 24h", webhook.Duration(f.interval))
	}
	if f.url.isSet() != (f.from != "") {
		return settings, errors.New("--smtp-url and --smtp-from must be set together")
	} else if f.from == "" {
		return settings, nil
	}
	if _, err := mail.ParseAddress(f.from); err != nil {
		return settings, fmt.Errorf("--smtp-from is %q; expected an address such as webhooks@example.com or 'Acme <webhooks@example.com>'", f.from)
	}
	rawURL, err := f.url.read()
	if err != nil {
		return settings, err
	}
	server, err := email.ParseURL(rawURL)
	if err != nil {
		return settings, fmt.Errorf("--smtp-url: %w", err)
	}
	return email.Settings{Server: server, From: f.from, Interval: f.interval}, nil
}
