package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newSendNowCommand() *cobra.Command {
	var until time.Time
	cmd := newCommand("send-now SUBSCRIPTION", "Send a subscription's retrying deliveries now, without waiting for their backoff", `
recapito subscriptions send-now shop
recapito subscriptions send-now shop --dry-run`,
		func(ctx context.Context, s *session, args []string) error {
			return s.runBulk(ctx, bulkJob{"send", "queued", "retrying delivery", " to " + args[0], func(bulk client.Bulk) (client.Tally, error) {
				bulk.Until = cmp.Or(bulk.Until, until)
				return s.tenant.SendRetriesNow(ctx, args[0], bulk)
			}})
		})
	addTimeFlag(cmd, &until, "until", intoPast, "only deliveries of events accepted until this time")
	addBulkFlags(cmd)
	return cmd
}
