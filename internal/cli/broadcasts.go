package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

const broadcastPollInterval = 200 * time.Millisecond

func newBroadcastsCommand() *cobra.Command {
	rows := tableLayout[client.Broadcast]{"ID,STATUS,SCANNED,PUBLISHED,CREATED,TYPE", func(b client.Broadcast) []any {
		return []any{b.ID, b.Status, formatScannedTenants(b), b.PublishedTenants, b.CreatedAt, b.Type}
	}}
	return withAliases(newGroup("broadcasts", "Publish one event in every tenant that subscribes to it",
		newCreateBroadcastCommand(),
		newListCommand("broadcasts", "recapito broadcasts list", rows, listBroadcasts),
		withAliases(newCommand("get BROADCAST", "Show a broadcast's progress", "recapito broadcasts get maintenance-7",
			func(ctx context.Context, s *session, args []string) error {
				return newResultPrinter(s, describeBroadcast)(s.api.Broadcast(ctx, args[0]))
			}), "show", "view"),
		newCommand("cancel BROADCAST", "Stop a broadcast; the events that it has published are still delivered", "recapito broadcasts cancel maintenance-7",
			func(ctx context.Context, s *session, args []string) error {
				return newResultPrinter(s, describeBroadcast)(s.api.CancelBroadcast(ctx, args[0]))
			}),
	), "broadcast")
}

func listBroadcasts(ctx context.Context, s *session) iter.Seq2[client.Broadcast, error] {
	return s.api.Broadcasts(ctx)
}

func newCreateBroadcastCommand() *cobra.Command {
	var (
		event  client.NewEvent
		noWait bool
	)
	cmd := newCommand("create TYPE", "Start a broadcast, and wait until it finishes", `
recapito broadcasts create maintenance.scheduled --id maintenance-7 --data '{"starts_at": "2027-02-01T02:00:00Z"}'
recapito broadcasts create terms.updated --data @terms.json --no-wait`,
		func(ctx context.Context, s *session, args []string) (err error) {
			if !s.isFlagSet("data") {
				return newMissingDataError(s)
			}
			if event.Data, err = s.readJSONFlag(ctx, "data"); err != nil {
				return err
			}
			event.Type = args[0]
			broadcast, err := s.api.CreateBroadcast(ctx, event)
			if broadcast.Duplicate {
				s.logf("Broadcast %s already exists; no new one was started.", broadcast.ID)
			}
			if err == nil && !noWait {
				broadcast, err = waitForBroadcast(ctx, s, broadcast)
			}
			return newResultPrinter(s, describeBroadcast)(broadcast, err)
		})
	addEventFlags(cmd, &event)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as the broadcast is stored")
	return cmd
}

func waitForBroadcast(ctx context.Context, s *session, broadcast client.Broadcast) (_ client.Broadcast, err error) {
	s.startProgress(int64(broadcast.TotalTenants), "Broadcast")
	defer s.stopProgress()
	for id, reportedError := broadcast.ID, ""; broadcast.Status == client.BroadcastRunning; {
		s.updateProgress(int64(broadcast.ScannedTenants), "Broadcast: "+formatCount(broadcast.PublishedTenants, "tenant"))
		if broadcast.LastError != "" && reportedError == "" {
			reportedError = broadcast.LastError
			s.logf("Retrying %s: %s", formatCount(len(broadcast.RetryingTenants), "tenant"), reportedError)
		}
		select {
		case <-ctx.Done():
		case <-time.After(broadcastPollInterval):
		}
		if broadcast, err = s.api.Broadcast(ctx, id); err != nil {
			return broadcast, withMessage(err, "%v\nThe broadcast continues on the server. See `recapito broadcasts get %s`.", s.withHint(err), id)
		}
	}
	return broadcast, nil
}

func describeBroadcast(s *session, b client.Broadcast) {
	s.printFields("ID", b.ID, "Type", b.Type, "Status", b.Status, "Created", b.CreatedAt, "Finished", b.FinishedAt,
		"Scanned", formatScannedTenants(b), "Published in", formatCount(b.PublishedTenants, "tenant"), "Deliveries", b.Deliveries,
		"Retrying", strings.Join(b.RetryingTenants, ", "), "Last error", b.LastError)
	if b.ConflictingTenants > 0 {
		s.logf("Skipped %s with another event whose id is %s.", formatCount(b.ConflictingTenants, "tenant"), b.ID)
	}
}

func formatScannedTenants(b client.Broadcast) string {
	return fmt.Sprintf("%d of %d", b.ScannedTenants, b.TotalTenants)
}
