package cli

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newTenantsCommand() *cobra.Command {
	return withAliases(newGroup("tenants", "List, configure and delete tenants",
		newListTenantsCommand(),
		withAliases(newCommand("get TENANT", "Show a tenant's settings, counts and size", "recapito tenants get acme",
			func(ctx context.Context, s *session, args []string) error {
				return newResultPrinter(s, describeTenant)(s.api.Tenant(args[0]).Summary(ctx))
			}), "show", "view"),
		newUpdateTenantCommand(), newPutTenantCommand(),
		newTenantStatsCommand(),
		withAliases(withYesFlag(newCommand("delete TENANT", "Delete all of a tenant's data, and revoke its keys and portal links", "recapito tenants delete acme", deleteTenant)), "rm"),
	), "tenant")
}

func newListTenantsCommand() *cobra.Command {
	var filter client.TenantFilter
	rows := tableLayout[client.TenantSummary]{"NAME,SUBSCRIPTIONS,PENDING,DEAD,SIZE,DISPLAY NAME", func(t client.TenantSummary) []any {
		return []any{t.Name, t.Subscriptions, t.Pending, t.Dead, formatBytes(t.Bytes), t.DisplayName}
	}}
	cmd := newListCommand("tenants", "recapito tenants list --with-dead-letters", rows,
		func(ctx context.Context, s *session) iter.Seq2[client.TenantSummary, error] {
			return s.api.Tenants(ctx, filter)
		})
	addNonEmptyFlag(cmd, &filter.NameContains, "search", "only tenants whose name or display name contains this `text`, ignoring case")
	cmd.Flags().BoolVar(&filter.HasDeadLetters, "with-dead-letters", false, "only tenants that have dead letters")
	return cmd
}

func describeTenant(s *session, t client.TenantSummary) {
	s.printFields("Tenant", t.Name, "Display name", t.DisplayName, "Metadata", formatMetadata(t.Metadata), "Created", t.CreatedAt,
		"Publish rate", formatRate(t.Limits.PublishRate), "Delivery rate", formatRate(t.Limits.DeliveryRate),
		"Request format", t.RequestFormat, "Subscriptions", formatSubscriptionCount(t), "Pending", t.Pending,
		"Dead letters", t.Dead, "Size", formatBytes(t.Bytes), "History since", t.HistorySince)
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func newTenantStatsCommand() *cobra.Command {
	var subscriptionID string
	resolution := client.ByHour
	cmd := newCommand("stats TENANT", "Count a tenant's attempts over time", "recapito tenants stats acme --by minute --subscription shop",
		func(ctx context.Context, s *session, args []string) error {
			return newResultPrinter(s, describeStats)(s.api.Tenant(args[0]).Stats(ctx, resolution, subscriptionID))
		})
	addChoiceFlag(cmd, &resolution, "by", "the bucket size, for the last three hours or the last week respectively", client.ByMinute, client.ByHour)
	addNonEmptyFlag(cmd, &subscriptionID, "subscription", "only the subscription with this `id`")
	return cmd
}

func describeStats(s *session, buckets []client.Bucket) {
	nonEmpty := slices.DeleteFunc(buckets, func(b client.Bucket) bool { return b.Delivered+b.Failed+b.Dead == 0 })
	if len(nonEmpty) == 0 {
		s.logf("There were no attempts in this period.")
		return
	}
	tableLayout[client.Bucket]{"FROM,DELIVERED,FAILED,DEAD,MEAN MS,MAX MS", func(b client.Bucket) []any {
		return []any{b.Start, b.Delivered, b.Failed, b.Dead, humanize.FtoaWithDigits(b.MeanLatencyMS, 1), b.MaxLatencyMS}
	}}.print(s.printer, nonEmpty...)
}

func deleteTenant(ctx context.Context, s *session, args []string) error {
	tenant := s.api.Tenant(args[0])
	summary, err := tenant.Summary(ctx)
	if err != nil && !errors.Is(err, client.ErrNotFound) { // a tenant without data may still have keys
		return err
	}
	if err := s.confirm(ctx, "delete tenant %s, with its events, %s, %s", args[0], formatCount(summary.Subscriptions, "subscription"), formatBacklog(summary.Pending, summary.Dead)); err != nil {
		return err
	}
	if err := tenant.Delete(ctx); err != nil {
		return err
	}
	return s.printChange("deleted", "tenant", args[0])
}
