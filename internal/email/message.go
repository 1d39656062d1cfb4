package email

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/recapito/recapito/internal/webhook"
)

const maxDescriptionLength, maxErrorLength = 100, 300

const footer = "You receive this message because your address is a contact of these webhook endpoints. " +
	"To stop receiving such messages, remove it in each endpoint's settings.\n"

var statePhrases = map[string]string{downNotice: "is down", disabledNotice: "was disabled", recoveredNotice: "has recovered"}

// buildMessage returns a plain-text message. The only user input in its headers is the recipient and a host name.
func buildMessage(from, to string, reports []report) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := cmp.Or(message.From(from), message.To(to)); err != nil {
		return nil, err
	}
	sender := message.GetFrom()[0].Address
	// A message that is sent again after a crash has the same id, by which mail systems deduplicate.
	message.SetMessageIDWithValue(hashText(to+" "+reports[len(reports)-1].id) + sender[strings.LastIndexByte(sender, '@'):])
	message.SetGenHeader("Auto-Submitted", "auto-generated") // RFC 3834
	message.SetGenHeader("X-Auto-Response-Suppress", "All")
	message.Subject(formatSubject(reports))
	var body strings.Builder
	for _, r := range reports {
		body.WriteString(formatReport(r) + "\n")
	}
	message.SetBodyString(mail.TypeTextPlain, body.String()+footer)
	return message, nil
}

func formatSubject(reports []report) string {
	if len(reports) == 1 {
		return formatHeadline(reports[0])
	}
	counts := map[string]int{}
	for _, r := range reports {
		counts[r.eventType]++
	}
	var parts []string
	for _, eventType := range []string{disabledNotice, downNotice, recoveredNotice} {
		if counts[eventType] > 0 {
			parts = append(parts, fmt.Sprint(counts[eventType], " ", strings.TrimPrefix(eventType, "subscription.")))
		}
	}
	return "Webhook endpoints: " + strings.Join(parts, ", ")
}

func formatHeadline(r report) string {
	var host string
	if parsed, err := webhook.ParseURL("url", r.subscription.URL); err == nil {
		host = fmt.Sprintf(" at %.253s", parsed.Hostname())
	}
	return "Webhook endpoint" + host + " " + statePhrases[r.eventType]
}

func formatReport(r report) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s.\n%s\n\n", formatHeadline(r), explainNotice(r.notice))
	for _, field := range [][2]string{
		{"Account", r.Tenant},
		{"Endpoint", r.SubscriptionID},
		{"Description", quoteUserText(r.subscription.Description, maxDescriptionLength)},
		{"Time", r.occurredAt.UTC().Format(time.DateTime + " MST")},
		{"Last error", quoteUserText(r.LastError, maxErrorLength)},
		{"Current state", formatState(r.subscription.SubscriptionState)},
	} {
		if field[1] != "" {
			fmt.Fprintf(&text, "  %s: %s\n", field[0], field[1])
		}
	}
	return text.String()
}

func explainNotice(n *notice) string {
	const disabledAdvice = " It receives no webhooks while it is disabled. Fix the endpoint, enable it, and then retry its failed deliveries."
	switch {
	case n.eventType == downNotice:
		return "Its requests keep failing. Webhooks are queued, and delivery resumes when it responds with success. If it keeps failing, it will be disabled."
	case n.eventType == recoveredNotice:
		return "It accepts webhooks again, and queued ones are being sent. Deliveries that have already failed are sent only if you retry them."
	case n.Reason == string(webhook.EndpointGone):
		return "It responded with 410 Gone." + disabledAdvice
	default:
		return "Its requests failed for too long." + disabledAdvice
	}
}

// formatState describes the subscription at the time of sending, which may be long after the notice.
func formatState(state webhook.SubscriptionState) string {
	status := string(state.Status)
	if state.Status == webhook.Active {
		status += " and " + string(state.Health.State)
	}
	return fmt.Sprintf("%s; deliveries: %d pending, %d failed", status, state.Health.Pending, state.Health.Dead)
}

// quoteUserText returns text on one line, in quotes, with invisible characters escaped and URL paths masked.
func quoteUserText(text string, maxLength int) string {
	if text == "" {
		return ""
	}
	runes := []rune(webhook.MaskURLPathsInText(text))
	if len(runes) > maxLength {
		runes = append(runes[:maxLength], '…')
	}
	return strconv.QuoteToGraphic(string(runes))
}
