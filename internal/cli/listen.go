package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/filter"
	"github.com/recapito/recapito/internal/webhook"
)

// A listener is the state of the listen command, which reads a tenant's feed and emulates a subscription.
type listener struct {
	*session
	forwardTo, subscriptionID, secret, after string
	fromStart                                bool
	count                                    uint

	localSubscription *webhook.Subscription
	matchedCount      uint
}

func newListenCommand() *cobra.Command {
	var l listener
	cmd := newCommand("listen", "Stream a tenant's events, and forward them to a local address", `
recapito listen --tenant acme
recapito listen --forward localhost:3000/webhooks --events 'order.*'
recapito listen --forward localhost:3000/webhooks --subscription shop
recapito listen --json --count 1 | jq .data`,
		func(ctx context.Context, s *session, _ []string) error {
			l.session = s
			return l.run(ctx)
		})
	cmd.Long = `Print a tenant's events as they are accepted, and forward them to a local address.

listen reads the feed, so it needs no tunnel and no subscription, and it resumes
from its cursor after a dropped connection. Forwarded requests are built and signed
like real deliveries. Forwarding blocks until the address accepts connections.`

	addNonEmptyFlag(cmd, &l.forwardTo, "forward", "send each event to this `URL`, signed")
	addSubscriptionFlag(cmd, &l.subscriptionID, "use the settings and the secret of the subscription with this `id`")
	addNonEmptyFlag(cmd, &l.secret, "secret", "sign with this `secret` (default: derived from the API key and the tenant)")
	addNonEmptyFlag(cmd, &l.after, "after", "start after this feed `cursor` (default: now)")
	cmd.Flags().BoolVar(&l.fromStart, "from-start", false, "start at the oldest retained event")
	cmd.Flags().UintVar(&l.count, "count", 0, "stop after this `number` of events")
	addSettingsFlags(cmd)
	return cmd
}

func (l *listener) run(ctx context.Context) (err error) {
	switch {
	case l.fromStart && l.after != "":
		return usageErrorf(l.cmd, "--from-start and --after are mutually exclusive")
	case l.after == "" && !l.fromStart:
		l.after = client.FeedEnd
	}
	if l.localSubscription, err = l.newLocalSubscription(ctx); err != nil {
		return err
	}
	started, err := l.follow(ctx)
	switch {
	case errors.Is(err, client.ErrGone):
		return withMessage(err, "%v\nUse --from-start for the retained events, or omit --after for new events only.", err)
	case !started:
		return err
	case errors.Is(err, context.Canceled): // Ctrl-C is the normal way to exit
		err = nil
		fallthrough
	case err != nil:
		if l.after != client.FeedStart && l.after != client.FeedEnd {
			l.logf("To resume, run listen with --after %s", l.after)
		}
	}
	return err
}

func (l *listener) follow(ctx context.Context) (started bool, err error) {
	for page, err := range l.newRetryingClient(interactiveRetries).Tenant(l.tenantName).Follow(ctx, l.after) {
		if err != nil {
			return started, err
		}
		if !started {
			started = true
			l.logStartup()
		}
		for _, event := range page.Events {
			if err := l.handleEvent(ctx, event); err != nil || l.count > 0 && l.matchedCount == l.count {
				return true, err
			}
		}
		l.after = page.Cursor
	}
	return started, nil
}

func (l *listener) logStartup() {
	if l.forwardTo != "" {
		l.logf("Forwarding to %s", l.localSubscription.SafeURL())
		key, publicKey := l.localSubscription.Secrets.Current.Text, l.localSubscription.PublicKey()
		switch {
		case len(l.localSubscription.Signatures) == 0:
			l.logf("Requests are not signed.")
		case l.secret != "" || l.subscriptionID != "":
			l.logf("Signing as %s.", strings.Join(l.localSubscription.Signatures, " and "))
		default:
			l.logf("Signing as %s with the secret %s", strings.Join(l.localSubscription.Signatures, " and "), key)
		}
		if l.localSubscription.Batch != nil {
			l.logf("Each event is forwarded immediately, as a batch of one.")
		}
		if publicKey != "" {
			l.logf("The public key for ed25519 is %s", publicKey)
		}
	}
	l.logf("Ready. Listening for events%s; Ctrl-C stops.", l.formatScope())
}

func (l *listener) handleEvent(ctx context.Context, event client.Event) (err error) {
	sent := &webhook.Event{ID: event.ID, Type: event.Type, Timestamp: webhook.FormatTimestamp(event.Timestamp), Tags: event.Tags, Data: []byte(event.Data)}
	if event.Erased {
		return nil
	}
	if result := l.localSubscription.Match(&webhook.Candidate{Event: sent}); result != filter.Match {
		if result == filter.CostExceeded {
			l.logf("Skipped event %s: the filter exceeded its cost budget.", event.ID)
		}
		return nil
	}
	l.matchedCount++
	if !l.json {
		l.printEvent(event)
	}
	var attempt *client.Attempt
	if l.forwardTo != "" {
		if attempt, err = l.forward(ctx, sent); err != nil {
			return err
		}
	}
	switch {
	case l.json:
		l.write(l.encodeJSON(struct {
			client.Event
			Forwarded *client.Attempt `json:"forwarded,omitzero"`
		}{event, attempt}, "") + "\n")
	case attempt != nil:
		l.write("  " + l.formatCell(getOutcome(*attempt)) + "  " + l.formatCell(formatAttemptDetail(*attempt)) + "  " + formatAttemptDuration(*attempt) + "\n")
	}
	return l.err
}

func (l *listener) printEvent(event client.Event) {
	line := l.colorize(text.Faint, l.formatTime(event.AcceptedAt)) + "  " + l.colorize(text.Bold, l.formatCell(event.Type)) + "  " + l.formatCell(event.ID) + "  "
	data := l.encodeJSON(event.Data, "")
	if l.terminal {
		data = truncate(data, getTerminalWidth()-text.StringWidthWithoutEscSequences(line))
	}
	l.write(line + data + "\n")
}
