package cli

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newUsageCommand() *cobra.Command {
	filter, allTenants := client.UsageFilter{Interval: client.UsageByDay}, false
	rows := tableLayout[client.Usage]{"TENANT,DATE,EVENTS,BYTES,DELIVERIES,ATTEMPTS", func(u client.Usage) []any {
		return []any{u.Tenant, u.Date, u.Events, u.Bytes, u.Deliveries, u.Attempts}
	}}
	cmd := newListCommand("usage", "recapito usage --tenant acme\nrecapito usage --all-tenants --from 2027-01-01 --to 2027-01-31 --by month --csv", rows,
		func(ctx context.Context, s *session) iter.Seq2[client.Usage, error] {
			if allTenants {
				return s.api.Usage(ctx, filter)
			}
			return s.tenant.Usage(ctx, filter)
		})
	cmd.Use, cmd.Aliases, cmd.Short = "usage", nil, "Show the events, bytes, deliveries and attempts of each day or month"
	limit := cmd.Flags().Lookup("limit")
	limit.DefValue = "0" // a report for billing must be complete
	cobra.CheckErr(limit.Value.Set(limit.DefValue))
	cmd.Flags().BoolVarP(&allTenants, "all-tenants", "A", false, "of every tenant, including deleted ones")
	addDateFlag(cmd, &filter.From, "from", "the first day, in UTC")
	addDateFlag(cmd, &filter.To, "to", "the last day, in UTC")
	addChoiceFlag(cmd, &filter.Interval, "by", "the interval of a row", client.UsageByDay, client.UsageByMonth)
	return cmd
}

func addDateFlag(cmd *cobra.Command, date *time.Time, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "date", parse: func(text string) (err error) {
		if *date, err = time.Parse(time.DateOnly, text); err != nil {
			return errors.New("expected a date such as 2027-01-02")
		}
		return nil
	}}, name, usage)
}
