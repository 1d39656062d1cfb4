package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newPublishCommand() *cobra.Command {
	var event client.NewEvent
	cmd := newCommand("publish [TYPE]", "Publish an event, or a file of events", `
recapito publish order.paid --tenant acme --data '{"order": 42}'
recapito publish order.paid --data @order.json --id paid-42 --tag order:42
recapito publish --file events.jsonl
jq -c '{type: "user.imported", data: .}' users.jsonl | recapito publish --file -`,
		func(ctx context.Context, s *session, args []string) error {
			if err := checkPublishUsage(s, args); err != nil {
				return err
			}
			if s.isFlagSet("file") {
				return publishFile(ctx, s, s.getFlag("file"))
			}
			event.Type = args[0]
			return publishOne(ctx, s, event)
		})
	cmd.Long = `Publish one event from flags, or many from a file.

A file contains one event, an array of events, or a sequence of events (JSON Lines,
compact or pretty-printed). An event is the body of a publish request, such as
{"type": "order.paid", "data": {"order": 42}}. The file is streamed and published
in order. After an error, the command prints what was published and how to resume.

An event with a "tenant" field is published in that tenant instead of --tenant.`

	addEventFlags(cmd, &event)
	flags := cmd.Flags()
	flags.StringP("file", "f", "", "a `file` of events, or - for standard input")
	flags.String("resume", "", "resume --file from the `checkpoint` that a failed or interrupted run printed")
	return cmd
}

// addEventFlags adds --data, and the flags that set the other fields of event.
func addEventFlags(cmd *cobra.Command, event *client.NewEvent) {
	flags := cmd.Flags()
	flags.StringP("data", "d", "", "the event's data: `JSON`, @FILE, or @- for standard input")
	addNonEmptyFlag(cmd, &event.ID, "id", "a custom event `id`, which makes publishing idempotent")
	flags.StringArrayVar(&event.Tags, "tag", nil, "a searchable `tag`, such as order:42; up to five")
	flags.StringVar(&event.OrderingKey, "ordering-key", "", "ordered subscriptions receive events with the same `key` in order")
	addTimeFlag(cmd, &event.Timestamp, "timestamp", intoPast, "when the event occurred (default: now)")
	addTimeFlag(cmd, &event.DeliverAt, "deliver-at", intoFuture, "delay delivery until this time: a duration such as 2h, or a timestamp")
}

func newMissingDataError(s *session) error {
	return usageErrorf(s.cmd, "--data is missing; expected JSON, such as '{}', or @FILE")
}

func checkPublishUsage(s *session, args []string) error {
	switch fromFile := s.isFlagSet("file"); {
	case fromFile && len(args) > 0:
		return usageErrorf(s.cmd, "TYPE cannot be combined with --file; to publish a file as the data of one event, use --data @FILE")
	case fromFile:
		for _, name := range []string{"data", "id", "tag", "ordering-key", "timestamp", "deliver-at"} {
			if s.isFlagSet(name) {
				return usageErrorf(s.cmd, "--%s applies to a single event; with --file, set it in each event", name)
			}
		}
	case len(args) == 0:
		return usageErrorf(s.cmd, "expected TYPE and --data, or --file")
	case s.isFlagSet("resume"):
		return usageErrorf(s.cmd, "--resume requires --file")
	case !s.isFlagSet("data"):
		return newMissingDataError(s)
	}
	return nil
}

func publishOne(ctx context.Context, s *session, event client.NewEvent) (err error) {
	if event.Data, err = s.readJSONFlag(ctx, "data"); err != nil {
		return err
	}
	receipt, err := s.tenant.Publish(ctx, event)
	if err != nil {
		return err
	}
	return s.printResult(receipt, func() {
		if receipt.Duplicate {
			s.printf("Event %s was already published%s; no new deliveries were created.", receipt.ID, s.formatScope())
			return
		}
		s.printf("Published %s as %s%s, for %s.", receipt.Type, receipt.ID, s.formatScope(), formatCount(receipt.Deliveries, "subscription"))
		if receipt.Deliveries == 0 {
			s.logf("The event is stored, but no subscription matches it. See `recapito subscriptions list%s`.", s.formatTenantFlag())
		}
	})
}
