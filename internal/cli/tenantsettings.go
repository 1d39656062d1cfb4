package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/webhook"
)

const noLimit = "none"

func newUpdateTenantCommand() *cobra.Command {
	cmd := newCommand("update TENANT", "Change a tenant's display name, metadata or limits, and create it if necessary", `
recapito tenants update acme --display-name 'Acme Inc.' --metadata plan=pro
recapito tenants update acme --publish-rate 100/1s --delivery-rate none --max-subscriptions 20`,
		func(ctx context.Context, s *session, args []string) error {
			current, err := s.api.Tenant(args[0]).Summary(ctx)
			isNew := errors.Is(err, client.ErrNotFound)
			if err != nil && !isNew {
				return err
			}
			err = saveTenantSettings(ctx, s, args[0], current.TenantSettings)
			if err == nil && isNew {
				// A mistyped name would otherwise look like a successful update.
				s.logf("Created tenant %s, which did not exist.", args[0])
			}
			return err
		})
	addTenantSettingsFlags(cmd)
	cmd.Flags().StringArray("remove-metadata", nil, "a metadata `key` to remove")
	return withAliases(cmd, "set", "edit")
}

func newPutTenantCommand() *cobra.Command {
	cmd := newCommand("put TENANT", "Create a tenant, or replace all its settings", `
recapito tenants put acme --settings @acme.json
recapito tenants put acme --display-name 'Acme Inc.' --publish-rate 100/1s`,
		func(ctx context.Context, s *session, args []string) error {
			return saveTenantSettings(ctx, s, args[0], client.TenantSettings{})
		})
	addTenantSettingsFlags(cmd)
	return cmd
}

func addTenantSettingsFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("display-name", "", "the `name` that the console and the portal show")
	flags.StringArray("metadata", nil, "a `key=value` to store with the tenant")
	flags.String("publish-rate", "", "the most events, as `count/duration` such as 100/1s, or none")
	flags.String("delivery-rate", "", "the most requests to all its endpoints, as `count/duration`, or none")
	flags.String("max-subscriptions", "", "the maximum `number` of subscriptions, or none")
	flags.String("request-format", "", "the `format` of its new subscriptions: svix, or empty for the subscription defaults")
	flags.String("settings", "", "settings in the API's format: `JSON` or @FILE")
}

// saveTenantSettings stores base with the flags applied.
func saveTenantSettings(ctx context.Context, s *session, tenant string, base client.TenantSettings) error {
	patch, err := s.buildTenantPatch(ctx)
	if err != nil {
		return err
	}
	if len(patch) == 0 && !s.isFlagSet("settings") {
		return usageErrorf(s.cmd, "no setting is given; expected a flag such as --display-name or --publish-rate, or --settings '{}' for none")
	}
	merged, err := mergePatch(base, patch)
	if err != nil {
		return err
	}
	// The client's type would drop an unknown field or a zero rate, and does not parse days, so use the server's parser.
	parsed, err := webhook.ParseTenantSettings(merged, tenant)
	if err != nil {
		return err
	}
	if err := parsed.Validate(); err != nil {
		return err
	}
	settings := client.TenantSettings{DisplayName: parsed.DisplayName, Metadata: parsed.Metadata, Limits: client.TenantLimits{
		PublishRate: toClientRate(parsed.Limits.PublishRate), DeliveryRate: toClientRate(parsed.Limits.DeliveryRate), Subscriptions: parsed.Limits.Subscriptions,
	}}
	settings.RequestFormat = string(parsed.RequestFormat)
	return newResultPrinter(s, describeTenant)(s.api.Tenant(tenant).PutSettings(ctx, settings))
}

func toClientRate(limit *webhook.RateLimit) client.RateLimit {
	if limit == nil {
		return client.RateLimit{}
	}
	return client.RateLimit{Count: limit.Count, Per: client.Duration(limit.Per)}
}

// buildTenantPatch converts the flags to a JSON merge patch. Other flags take precedence over --settings.
func (s *session) buildTenantPatch(ctx context.Context) (client.Patch, error) {
	patch := client.Patch{}
	if text, err := s.readJSONFlag(ctx, "settings"); err != nil {
		return nil, err
	} else if text != nil && (text[0] != '{' || json.Unmarshal(text, &patch) != nil) {
		return nil, usageErrorf(s.cmd, `--settings must be a JSON object, such as {"display_name": "Acme Inc."}`)
	}
	if s.isFlagSet("display-name") {
		patch["display_name"] = s.getFlag("display-name")
	}
	if s.isFlagSet("request-format") {
		patch["request_format"] = s.getFlag("request-format")
	}
	removedKeys, _ := s.cmd.Flags().GetStringArray("remove-metadata")
	for _, key := range removedKeys {
		setPath(patch, []string{"metadata", key}, nil)
	}
	pairs, _ := s.cmd.Flags().GetStringArray("metadata")
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usageErrorf(s.cmd, "--metadata is %q; expected key=value", pair)
		}
		setPath(patch, []string{"metadata", key}, value)
	}
	return patch, s.addLimitsToPatch(patch)
}

func (s *session) addLimitsToPatch(patch client.Patch) error {
	const expectedRate = "count/duration, such as 100/1s,"
	for _, limit := range []struct {
		flag, field, expected string
		parse                 func(string) (any, error)
	}{
		{"publish-rate", "publish_rate", expectedRate, parseRate},
		{"delivery-rate", "delivery_rate", expectedRate, parseRate},
		{"max-subscriptions", "subscriptions", "a number", func(text string) (any, error) { return strconv.Atoi(text) }},
	} {
		if !s.isFlagSet(limit.flag) {
			continue
		}
		text := s.getFlag(limit.flag)
		value, err := limit.parse(text)
		if text == noLimit {
			value = nil
		} else if err != nil {
			return usageErrorf(s.cmd, "--%s is %q; expected %s or %s", limit.flag, text, limit.expected, noLimit)
		}
		setPath(patch, []string{"limits", limit.field}, value)
	}
	return nil
}

// parseRate also accepts a unit with no number, as in 100/s.
func parseRate(text string) (any, error) {
	countText, perText, _ := strings.Cut(text, "/")
	if slices.Contains([]string{"s", "m", "h", "d"}, perText) {
		perText = "1" + perText
	}
	count, countErr := strconv.Atoi(countText)
	per, perErr := webhook.ParseDuration(perText)
	return webhook.RateLimit{Count: count, Per: webhook.Duration(per)}, errors.Join(countErr, perErr)
}

// formatRate returns "" for no limit.
func formatRate(limit client.RateLimit) string {
	if limit.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d per %v", limit.Count, formatDuration(limit.Per))
}

func formatSubscriptionCount(t client.TenantSummary) any {
	if t.Limits.Subscriptions == nil {
		return t.Subscriptions
	}
	return fmt.Sprintf("%d of at most %d", t.Subscriptions, *t.Limits.Subscriptions)
}

func formatMetadata(metadata map[string]string) (pairs []string) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		pairs = append(pairs, key+"="+metadata[key])
	}
	return pairs
}
