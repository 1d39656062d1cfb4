package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newEventsCommand() *cobra.Command {
	return withAliases(newGroup("events", "List, inspect and erase events",
		newListEventsCommand(),
		newGetCommand("get EVENT", "Show an event with its data and deliveries", "recapito events get paid-42", client.Tenant.Event, describeEvent),
		newCommand("data EVENT", "Print an event's data, byte for byte", "recapito events data paid-42 > order.json", printEventData),
		newEraseEventsCommand(),
	), "event")
}

func newListEventsCommand() *cobra.Command {
	var filter client.EventFilter
	var allTenants bool
	rows := tableLayout[client.Event]{"ID,ACCEPTED,TYPE,TAGS,DELIVERIES,TENANT", func(e client.Event) []any {
		return []any{e.ID, e.AcceptedAt, e.Type, e.Tags, *cmp.Or(e.DeliveryCount, new(int)), e.Tenant}
	}}
	cmd := newListCommand("events", `
recapito events list --tenant acme --tag order:42
recapito events list --search ORD-A5002 --since 30d
recapito events list --all-tenants --id paid-42
recapito events list --type order.paid --since 2h --limit 0 --json`,
		rows, func(ctx context.Context, s *session) iter.Seq2[client.Event, error] {
			if allTenants {
				return s.api.Events(ctx, filter)
			}
			return s.tenant.Events(ctx, filter)
		})
	addEventFilterFlags(cmd, &filter)
	addNonEmptyFlag(cmd, &filter.ID, "id", "only the event with this `id`")
	cmd.Flags().BoolVarP(&allTenants, "all-tenants", "A", false, "in every tenant; requires --id or --tag")
	cmd.MarkFlagsMutuallyExclusive("all-tenants", "search")
	return cmd
}

func addEventFilterFlags(cmd *cobra.Command, filter *client.EventFilter) {
	addNonEmptyFlag(cmd, &filter.Text, "search", "only events whose data, id or tags contain this `text`, ignoring case")
	addTypeFlag(cmd, &filter.Type, "only events of this type, or of a pattern such as 'order.*'")
	addNonEmptyFlag(cmd, &filter.Tag, "tag", "only events with this tag")
	addTimeRangeFlags(cmd, &filter.Since, &filter.Until, "events accepted")
}

func newEraseEventsCommand() *cobra.Command {
	var filter client.EventFilter
	cmd := newCommand("erase [EVENT...]", "Erase events' data, tags, ordering keys and responses, and cancel their pending deliveries", `
recapito events erase paid-42
recapito events erase --tag user:7
recapito events erase --search jane@example.com --dry-run`,
		func(ctx context.Context, s *session, ids []string) error {
			switch {
			case len(ids) == 0 && filter.Tag == "" && filter.Text == "":
				return usageErrorf(s.cmd, "EVENT is missing; expected event ids, --tag or --search")
			case len(ids) == 0:
				return s.runBulk(ctx, bulkJob{verb: "erase", pastTense: "erased", noun: "event", scope: s.formatScope(), run: func(bulk client.Bulk) (client.Tally, error) {
					return s.tenant.EraseEvents(ctx, filter, bulk)
				}})
			case filter != client.EventFilter{} || s.isFlagSet("dry-run"):
				return usageErrorf(s.cmd, "event ids cannot be combined with filters or --dry-run")
			}
			if err := s.confirm(ctx, "permanently erase %s%s", formatCount(len(ids), "event"), s.formatScope()); err != nil {
				return err
			}
			return s.mutateEach(ctx, ids, "erased", "event", client.Tenant.EraseEvent)
		})
	addBulkFlags(cmd)
	addEventFilterFlags(cmd, &filter)
	return cmd
}

func describeEvent(s *session, e client.Event) {
	s.printFields("Event", e.ID, "Type", e.Type, "Timestamp", e.Timestamp, "Accepted", e.AcceptedAt,
		"Tags", e.Tags, "Ordering key", e.OrderingKey, "Deliver at", e.DeliverAt)
	describeData(s, e)
	deliveryTable.printSection(s.printer, "Deliveries", e.Deliveries)
}

func describeData(s *session, e client.Event) {
	if e.Erased {
		s.printHeading("The data was erased.")
	}
	s.printJSONSection("Data", e.Data)
}

func printEventData(ctx context.Context, s *session, args []string) error {
	event, err := s.tenant.Event(ctx, args[0])
	switch {
	case err != nil:
		return err
	case event.Erased:
		return errors.New("the event's data was erased")
	case s.terminal:
		s.write(escapeBlock(string(event.Data)) + "\n")
	default:
		s.write(string(event.Data)) // a file or a pipe gets the unescaped bytes
	}
	return s.err
}
