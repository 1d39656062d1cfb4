package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newDeliveriesCommand() *cobra.Command {
	return withAliases(newGroup("deliveries", "List, inspect and resend deliveries",
		newListDeliveriesCommand(),
		newGetCommand("get DELIVERY", "Show a delivery with its attempts and its event", "recapito deliveries get DELIVERY", client.Tenant.Delivery, describeDelivery),
		newForEachCommand("resend DELIVERY...", "Send deliveries again, with the same id and body", "recapito deliveries resend DELIVERY", "queued", "delivery", client.Tenant.Resend),
	), "delivery")
}

func newListDeliveriesCommand() *cobra.Command {
	var filter client.DeliveryFilter
	var hasFailedAttempts bool
	cmd := newListCommand("deliveries", `
recapito deliveries list --tenant acme --tag order:42
recapito deliveries list --subscription shop --status pending
recapito deliveries list --has-failed-attempts --since 2027-01-05 --until 2027-01-06`,
		deliveryTable, func(ctx context.Context, s *session) iter.Seq2[client.Delivery, error] {
			if s.isFlagSet("has-failed-attempts") {
				filter.HasFailedAttempts = &hasFailedAttempts
			}
			return s.tenant.Deliveries(ctx, filter)
		})
	addSubscriptionFlag(cmd, &filter.SubscriptionID, "only deliveries to the subscription with this `id`")
	addNonEmptyFlag(cmd, &filter.EventID, "event", "only deliveries of the event with this `id`")
	addNonEmptyFlag(cmd, &filter.Tag, "tag", "only deliveries of events with this tag")
	addChoiceFlag(cmd, &filter.Status, "status", "only deliveries with this status", client.Pending, client.Delivered, client.Dead, client.Cancelled)
	addNonEmptyFlag(cmd, &filter.Text, "search", "only deliveries of events whose data, id or tags contain this `text`, ignoring case")
	addTypeFlag(cmd, &filter.EventType, "only deliveries of events of this type, or of a pattern such as 'order.*'")
	addTimeRangeFlags(cmd, &filter.Since, &filter.Until, "deliveries of events accepted")
	cmd.Flags().IntVar(&filter.StatusCode, "status-code", 0, "only deliveries with an attempt that got this HTTP status `code`")
	cmd.Flags().BoolVar(&hasFailedAttempts, "has-failed-attempts", false, "only deliveries with a failed attempt, even if a later one succeeded")
	return cmd
}

var deliveryTable = tableLayout[client.Delivery]{"ID,TYPE,SUBSCRIPTION,STATUS,ATTEMPTS,CREATED,LAST ERROR", func(d client.Delivery) []any {
	return []any{d.ID, d.EventType, d.SubscriptionID, state(d.Status), d.AttemptCount, d.CreatedAt, d.LastError}
}}

func describeDelivery(s *session, d client.Delivery) {
	s.printFields("Delivery", d.ID, "Tenant", d.Tenant, "Event", d.EventID, "Type", d.EventType, "Subscription", d.SubscriptionID,
		"Status", state(d.Status), "Created", d.CreatedAt, "Next attempt", d.NextAttemptAt,
		"Dead at", d.DeadAt, "Reason", d.DeadReason, "Last error", d.LastError)
	attemptTable.printSection(s.printer, "Attempts", d.Attempts)
	if len(d.Attempts) > 0 {
		describeResponse(s, "Last response", d.Attempts[len(d.Attempts)-1])
	}
	if d.Event != nil {
		describeData(s, *d.Event)
	}
}

var attemptTable = tableLayout[client.Attempt]{"#,STARTED,DURATION,OUTCOME,DETAIL", func(a client.Attempt) []any {
	return []any{a.Number, a.StartedAt, formatAttemptDuration(a), getOutcome(a), formatAttemptDetail(a)}
}}

func describeAttempt(s *session, a client.Attempt) {
	s.printFields("Outcome", getOutcome(a), "URL", a.URL, "Detail", formatAttemptDetail(a), "Duration", formatAttemptDuration(a))
	describeResponse(s, "Response", a)
}

func describeResponse(s *session, title string, a client.Attempt) {
	if a.Response != "" {
		s.printHeading(title)
		s.write(escapeBlock(strings.TrimSpace(a.Response)) + "\n")
	}
}

func getOutcome(a client.Attempt) state {
	if a.Error != "" {
		return "failed"
	}
	return "delivered"
}

func formatAttemptDetail(a client.Attempt) string {
	return cmp.Or(a.Error, fmt.Sprint(a.StatusCode, " ", http.StatusText(a.StatusCode)))
}

func formatAttemptDuration(a client.Attempt) string { return fmt.Sprint(a.DurationMS, " ms") }
