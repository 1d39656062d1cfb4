package cli

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/webhook"
)

func newSubscriptionsCommand() *cobra.Command {
	return withAliases(newGroup("subscriptions", "Create and manage subscriptions",
		newCreateSubscriptionCommand(),
		newListCommand("subscriptions", "recapito subscriptions list --tenant acme", subscriptionTable, listSubscriptions),
		newGetCommand("get SUBSCRIPTION", "Show a subscription's settings and health", "recapito subscriptions get shop", client.Tenant.Subscription, describeSubscription),
		newUpdateSubscriptionCommand(), newPutSubscriptionCommand(),
		newDeleteSubscriptionCommand(),
		newForEachCommand("pause SUBSCRIPTION...", "Pause delivery; new events are queued", "recapito subscriptions pause shop", "paused", "subscription", discardResult(client.Tenant.PauseSubscription)),
		newForEachCommand("resume SUBSCRIPTION...", "Resume delivery to a paused or disabled subscription", "recapito subscriptions resume shop", "resumed", "subscription", discardResult(client.Tenant.ResumeSubscription)),
		newTestSubscriptionCommand(), newPreviewCommand(),
		newReplayCommand(), newSendNowCommand(),
		newSecretCommand(), newRotateSecretCommand(), newEndOverlapCommand(),
	), "subscription", "subs")
}

func listSubscriptions(ctx context.Context, s *session) iter.Seq2[client.Subscription, error] {
	return s.tenant.Subscriptions(ctx)
}

var subscriptionTable = tableLayout[client.Subscription]{"ID,STATUS,HEALTH,PENDING,DEAD,EVENTS,URL", func(sub client.Subscription) []any {
	return []any{sub.ID, state(sub.Status), state(sub.Health.State), sub.Health.Pending, sub.Health.Dead, sub.EventTypes, sub.URL}
}}

func describeSubscription(s *session, sub client.Subscription) {
	s.printFields(
		"Subscription", sub.ID, "Tenant", sub.Tenant, "URL", sub.URL, "Description", sub.Description, "Metadata", formatMetadata(sub.Metadata),
		"Contacts", sub.ContactEmails, "Events", sub.EventTypes, "Filter", sub.Filter,
		"Transform", sub.Transform.Expression, "Preset", sub.Transform.Preset, "Encoding", sub.Body.Encoding,
		"Request", formatRequest(sub.Settings), "Success statuses", strings.Trim(fmt.Sprint(sub.SuccessStatuses), "[]"),
		"Signatures", sub.Signatures, "Secret", sub.Secret, "Public key", sub.PublicKey,
		"Headers", slices.Sorted(maps.Keys(sub.Headers)), "OAuth2", sub.OAuth2.TokenURL,
		"Retries", formatRetries(sub.Retry),
		"Timeout", formatDuration(sub.Timeout), "Limits", formatLimits(sub.Settings), "Batches", formatBatchPolicy(sub.Batch),
		"Status", state(sub.Status), "Disabled for", sub.DisabledReason, "Disabled at", sub.DisabledAt,
		"Health", state(sub.Health.State), "Pending", sub.Health.Pending, "Dead letters", sub.Health.Dead,
		"Last success", sub.Health.LastSuccessAt, "Last error", sub.Health.LastError, "Held until", sub.Health.HeldUntil, "ETag", sub.ETag,
	)
}

func formatRequest(settings client.Settings) []string {
	parts := []string{settings.Method, settings.ContentType}
	if settings.HTTPVersion == webhook.HTTPVersion11 {
		parts = append(parts, "HTTP/1.1")
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

func formatRetries(retry client.RetryPolicy) string {
	attempts := formatCount(retry.MaxAttempts, "attempt")
	if len(retry.Schedule) == 0 {
		return fmt.Sprintf("%s, %v to %v apart", attempts, formatDuration(retry.Base), formatDuration(retry.Cap))
	}
	var delays []string
	for _, delay := range retry.Schedule {
		delays = append(delays, formatDuration(delay))
	}
	return attempts + ", with delays of " + strings.Join(delays, ", ")
}

func formatLimits(settings client.Settings) string {
	limits := fmt.Sprintf("%d in flight", settings.MaxInFlight)
	if rate := formatRate(settings.RateLimit); rate != "" {
		limits += ", " + rate
	}
	if settings.Ordered {
		limits += ", ordered by key"
	}
	return limits
}

func formatBatchPolicy(batch *client.BatchPolicy) string {
	if batch == nil || batch.MaxWait == nil {
		return ""
	}
	return fmt.Sprintf("up to %s and %d bytes, after at most %v", formatCount(batch.MaxEvents, "event"), batch.MaxBytes, formatDuration(*batch.MaxWait))
}

func addStoredSettingsFlags(cmd *cobra.Command) {
	addSettingsFlags(cmd)
	addRetryScheduleFlag(cmd)
	addChoiceFlag(cmd, new(string), "http-version", "the HTTP version", "auto", "1.1")
	cmd.Flags().String("description", "", "a free-text `description`")
	cmd.Flags().StringSlice("contact-emails", nil, "the `addresses` to notify when the endpoint is down, is disabled or has recovered")
	cmd.Flags().Bool("ordered", false, "send the events of one ordering key in order, in one request at a time")
}

func newCreateSubscriptionCommand() *cobra.Command {
	var request client.NewSubscription
	cmd := newCommand("create URL", "Register an endpoint, and show its signing secret", `
recapito subscriptions create https://shop.example.com/webhooks --tenant acme
recapito subscriptions create https://shop.example.com/webhooks --id shop --events 'order.*' --filter 'data.total > 100'
recapito subscriptions create https://old.example.com/hook --signature github --set body.envelope=false --set timeout=5s`,
		func(ctx context.Context, s *session, args []string) error {
			patch, err := s.buildSettingsPatch(ctx)
			if err != nil {
				return err
			}
			patch["url"] = args[0]
			if _, err := applyPatch(struct{}{}, patch); err != nil {
				return err
			}
			request.Overrides = patch
			return newResultPrinter(s, describeSubscription)(s.tenant.CreateSubscription(ctx, request))
		})
	addStoredSettingsFlags(cmd)
	addNonEmptyFlag(cmd, &request.ID, "id", "a custom subscription `id` (default: generated)")
	addOwnSecretFlag(cmd, &request.Secret)
	return withAliases(cmd, "add")
}

func newUpdateSubscriptionCommand() *cobra.Command {
	var etag string
	cmd := newCommand("update SUBSCRIPTION", "Change a subscription's settings", `
recapito subscriptions update shop --endpoint https://shop.example.com/v2/webhooks
recapito subscriptions update shop --set retry.max_attempts=10 --set headers.X-Old=null`,
		func(ctx context.Context, s *session, args []string) error {
			patch, err := s.buildSettingsPatch(ctx)
			if err != nil {
				return err
			}
			if len(patch) == 0 {
				return usageErrorf(s.cmd, "no setting to update; to change the endpoint's URL use --endpoint, because --url is the server's")
			}
			return newResultPrinter(s, describeSubscription)(s.tenant.UpdateSubscriptionIfMatch(ctx, args[0], etag, patch))
		})
	addStoredSettingsFlags(cmd)
	cmd.Flags().String("endpoint", "", "the endpoint's `URL`")
	addNonEmptyFlag(cmd, &etag, "if-match", "fail unless the subscription still has this `etag`")
	return withAliases(cmd, "edit")
}

func newDeleteSubscriptionCommand() *cobra.Command {
	return withAliases(withYesFlag(newCommand("delete SUBSCRIPTION", "Delete a subscription with its backlog and dead letters", "recapito subscriptions delete shop",
		func(ctx context.Context, s *session, args []string) error {
			sub, err := s.tenant.Subscription(ctx, args[0])
			if err != nil {
				return err
			}
			if err := s.confirm(ctx, "delete subscription %s%s, with %s", sub.ID, s.formatScope(), formatBacklog(sub.Health.Pending, sub.Health.Dead)); err != nil {
				return err
			}
			return s.mutateEach(ctx, args, "deleted", "subscription", client.Tenant.DeleteSubscription)
		})), "rm")
}

func formatBacklog(pending, dead int) string {
	return formatCount(pending, "pending delivery") + " and " + formatCount(dead, "dead letter")
}

func newTestSubscriptionCommand() *cobra.Command {
	var event client.TestEvent
	cmd := newCommand("test SUBSCRIPTION", "Send one signed test request, and show the response", `
recapito subscriptions test shop
recapito subscriptions test shop --type order.paid --data '{"order": 42}'`,
		func(ctx context.Context, s *session, args []string) (err error) {
			if event.Data, err = s.readJSONFlag(ctx, "data"); err != nil {
				return err
			}
			attempt, err := s.tenant.TestSubscription(ctx, args[0], event)
			if err = newResultPrinter(s, describeAttempt)(attempt, err); err == nil && attempt.Error != "" {
				return errAlreadyReported
			}
			return err
		})
	addTypeFlag(cmd, &event.Type, "the event's type (default: recapito.test)")
	cmd.Flags().StringP("data", "d", "", "the event's data: `JSON` or @FILE (default: the type's example in the catalog)")
	return cmd
}

func newReplayCommand() *cobra.Command {
	var events client.ReplayRange
	cmd := newCommand("replay SUBSCRIPTION", "Queue retained events that the subscription has not received", `
recapito subscriptions replay shop --since 2h
recapito subscriptions replay shop --since 2027-01-02 --until 2027-01-03 --include-delivered --yes`,
		func(ctx context.Context, s *session, args []string) error {
			if events.Since.IsZero() {
				return usageErrorf(s.cmd, "--since is missing; expected a duration such as 2h, a date or a timestamp")
			}
			return s.runBulk(ctx, bulkJob{"replay", "replayed", "event", " to " + args[0], func(bulk client.Bulk) (client.Tally, error) {
				return s.tenant.Replay(ctx, args[0], events, bulk)
			}})
		})
	addTimeRangeFlags(cmd, &events.Since, &events.Until, "events accepted")
	cmd.Flags().BoolVar(&events.IncludeDelivered, "include-delivered", false, "also replay events that were already delivered")
	addBulkFlags(cmd)
	return cmd
}
