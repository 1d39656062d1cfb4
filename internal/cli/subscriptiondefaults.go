package cli

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/webhook"
)

func newSubscriptionDefaultsCommand() *cobra.Command {
	get := newCommand("get", "Show the settings that new subscriptions start with", "recapito subscription-defaults get",
		func(ctx context.Context, s *session, _ []string) error {
			return newResultPrinter(s, describeSubscriptionDefaults)(s.api.SubscriptionDefaults(ctx))
		})
	update := newCommand("update", "Change the defaults; existing subscriptions keep their settings", `
recapito subscription-defaults update --signature standard --set header_names.signature=Acme-Signature
recapito subscription-defaults update --retry-schedule 5s,5m,30m,2h --set timeout=null`, updateSubscriptionDefaults)
	addFormatFlags(update)
	addRetryScheduleFlag(update)
	reset := newCommand("reset", "Restore the built-in defaults", "recapito subscription-defaults reset",
		func(ctx context.Context, s *session, _ []string) error {
			return newResultPrinter(s, describeSubscriptionDefaults)(s.api.PutSubscriptionDefaults(ctx, client.SubscriptionDefaults{}))
		})
	return newGroup("subscription-defaults", "Show and change the settings that new subscriptions start with", get, withAliases(update, "set"), reset)
}

func updateSubscriptionDefaults(ctx context.Context, s *session, _ []string) error {
	patch, err := s.buildSettingsPatch(ctx)
	if err != nil {
		return err
	}
	if len(patch) == 0 {
		return usageErrorf(s.cmd, "no setting to update; expected a flag such as --signature or --set")
	}
	current, err := s.api.SubscriptionDefaults(ctx)
	if err != nil {
		return err
	}
	merged, err := mergePatch(current, patch)
	if err != nil {
		return err
	}
	// The client's type would drop an unknown field or an explicit zero, so check with the server's parser.
	if _, err := webhook.ParseSubscriptionDefaults(merged); err != nil {
		return err
	}
	// Re-encoding converts durations in days, which the client's type does not parse.
	var parsed webhook.SubscriptionDefaults
	if err := json.Unmarshal(merged, &parsed); err != nil {
		return err
	}
	if merged, err = json.Marshal(parsed); err != nil {
		return err
	}
	var updated client.SubscriptionDefaults
	if err := json.Unmarshal(merged, &updated); err != nil {
		return err
	}
	return newResultPrinter(s, describeSubscriptionDefaults)(s.api.PutSubscriptionDefaults(ctx, updated))
}

func describeSubscriptionDefaults(s *session, defaults client.SubscriptionDefaults) {
	s.printFields(
		"Signatures", defaults.Signatures, "Header names", formatObject(defaults.HeaderNames), "Body", formatObject(defaults.Body),
		"Content type", defaults.ContentType, "Headers", slices.Sorted(maps.Keys(defaults.Headers)),
		"Timeout", formatIfSet(defaults.Timeout), "Retries", formatObject(defaults.Retry),
	)
}

// formatObject returns the JSON of a group of settings, or "" if none of them is set.
func formatObject(settings any) string {
	if text, err := json.Marshal(settings); err == nil && string(text) != "{}" {
		return string(text)
	}
	return ""
}

func formatIfSet(duration client.Duration) string {
	if duration == 0 {
		return ""
	}
	return formatDuration(duration)
}
