package cli

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newEventTypesCommand() *cobra.Command {
	rows := tableLayout[client.EventType]{"TYPE,SCHEMA,UPDATED,DESCRIPTION", func(t client.EventType) []any {
		return []any{t.Type, map[bool]string{true: "yes", false: "no"}[t.Schema != nil], t.UpdatedAt, t.Description}
	}}
	return withAliases(newGroup("event-types", "Manage the catalog of event types and their schemas",
		newSetEventTypeCommand(),
		newListCommand("event types", "recapito event-types list", rows, listEventTypes),
		withAliases(newCommand("get TYPE", "Show a type with its schema and example", "recapito event-types get order.paid",
			func(ctx context.Context, s *session, args []string) error {
				return newResultPrinter(s, describeEventType)(s.api.EventType(ctx, args[0]))
			}), "show", "view"),
		withAliases(newCommand("delete TYPE", "Remove a type from the catalog; it can still be published, without validation", "recapito event-types delete order.paid",
			func(ctx context.Context, s *session, args []string) error {
				if err := s.api.DeleteEventType(ctx, args[0]); err != nil {
					return err
				}
				return s.printChange("deleted", "event type", args[0])
			}), "rm"),
	), "event-type", "types")
}

func listEventTypes(ctx context.Context, s *session) iter.Seq2[client.EventType, error] {
	return s.api.EventTypes(ctx)
}

func describeEventType(s *session, t client.EventType) {
	s.printFields("Type", t.Type, "Description", t.Description, "Updated", t.UpdatedAt)
	s.printJSONSection("Schema", t.Schema)
	s.printJSONSection("Example", t.Example)
}

func newSetEventTypeCommand() *cobra.Command {
	cmd := newCommand("set TYPE", "Create a type, or update the specified fields", `
recapito event-types set order.paid --description "An order was paid." --schema @order.schema.json
recapito event-types set order.paid --example '{"order": 42}' --schema null`, setEventType)
	cmd.Flags().String("description", "", "a `description` for subscribers")
	cmd.Flags().String("schema", "", "a JSON Schema that published data must match: `JSON`, @FILE, or null for none")
	cmd.Flags().String("example", "", "an example of its data: `JSON`, @FILE, or null for none")
	return withAliases(cmd, "create", "update")
}

// setEventType reads the stored entry first, because PUT would clear the fields that no flag sets.
func setEventType(ctx context.Context, s *session, args []string) error {
	entry, err := s.api.EventType(ctx, args[0])
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return err
	}
	if s.isFlagSet("description") {
		entry.Description = s.getFlag("description")
	}
	for flag, part := range map[string]*json.RawMessage{"schema": &entry.Schema, "example": &entry.Example} {
		switch text, err := s.readJSONFlag(ctx, flag); {
		case err != nil:
			return err
		case string(text) == "null":
			*part = nil
		case text != nil:
			*part = text
		}
	}
	return newResultPrinter(s, describeEventType)(s.api.PutEventType(ctx, args[0], entry.EventTypeDefinition))
}
