package cli

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

const invalidMessageNoun = "invalid message"

func newInvalidMessagesCommand() *cobra.Command {
	rows := tableLayout[client.InvalidMessage]{"ID,REJECTED,SOURCE,TENANT,ERROR", func(message client.InvalidMessage) []any {
		return []any{message.ID, message.RejectedAt, message.Source, message.Tenant, message.Error.Detail}
	}}
	return newGroup("invalid-messages", "Inspect and retry the rows and messages that a source could not publish",
		newListCommand("invalid messages", "recapito invalid-messages list", rows,
			func(ctx context.Context, s *session) iter.Seq2[client.InvalidMessage, error] {
				return s.api.InvalidMessages(ctx)
			}),
		withAliases(newCommand("get MESSAGE_ID", "Show a message's error and body", "recapito invalid-messages get MESSAGE_ID",
			func(ctx context.Context, s *session, args []string) error {
				return newResultPrinter(s, describeInvalidMessage)(s.api.InvalidMessage(ctx, args[0]))
			}), "show", "view"),
		withAllMessagesFlag(newCommand("retry [MESSAGE_ID]...", "Publish messages, for example after their schema is corrected", `
recapito invalid-messages retry MESSAGE_ID
recapito invalid-messages retry --all`, retryInvalidMessages)),
		withYesFlag(withAllMessagesFlag(newCommand("discard [MESSAGE_ID]...", "Delete messages without publishing them", `
recapito invalid-messages discard MESSAGE_ID
recapito invalid-messages discard --all --yes`, discardInvalidMessages))),
	)
}

func withAllMessagesFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("all", false, "every invalid message, oldest first")
	return cmd
}

func describeInvalidMessage(s *session, message client.InvalidMessage) {
	s.printFields("ID", message.ID, "Source", message.Source, "Tenant", message.Tenant, "Rejected", message.RejectedAt,
		"Error", message.Error.Detail, "Code", message.Error.Code)
	s.printHeading("Body")
	s.write(escapeBlock(message.Body+string(message.BinaryBody)) + "\n")
}

// selectInvalidMessages returns the ids in args, or with --all those of every message, oldest first.
func selectInvalidMessages(ctx context.Context, s *session, args []string) (ids []string, err error) {
	if isAll := s.getFlag("all") == "true"; isAll == (len(args) > 0) {
		return nil, usageErrorf(s.cmd, "expected either MESSAGE_ID or --all")
	} else if !isAll {
		return args, nil
	}
	for message, err := range s.api.InvalidMessages(ctx) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, message.ID)
	}
	if len(ids) == 0 {
		s.logf("Found no invalid messages.")
	}
	slices.Reverse(ids)
	return ids, nil
}

// retryInvalidMessages continues after a message that is still invalid, and stops at any other error.
func retryInvalidMessages(ctx context.Context, s *session, args []string) error {
	ids, err := selectInvalidMessages(ctx, s, args)
	if err != nil {
		return err
	}
	failedCount := 0
	for _, id := range ids {
		_, err := s.api.RetryInvalidMessage(ctx, id)
		switch {
		case errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrConflict):
			failedCount++
			s.logf("%s: %s", id, err.Error())
		case err != nil:
			return err
		default:
			if err := s.printChange("published", "message", id); err != nil {
				return err
			}
		}
	}
	if failedCount > 0 {
		return withMessage(client.ErrInvalid, "still invalid: %d of %s", failedCount, formatCount(len(ids), "message"))
	}
	return nil
}

func discardInvalidMessages(ctx context.Context, s *session, args []string) error {
	ids, err := selectInvalidMessages(ctx, s, args)
	if err == nil && len(args) == 0 && len(ids) > 0 {
		err = s.confirm(ctx, "discard %s", formatCount(len(ids), invalidMessageNoun))
	}
	if err != nil {
		return err
	}
	return s.mutateEach(ctx, ids, "discarded", invalidMessageNoun, func(_ client.Tenant, ctx context.Context, id string) error {
		return s.api.DiscardInvalidMessage(ctx, id)
	})
}

var sourceTable = tableLayout[client.SourceStatus]{"SOURCE,STATE,SINCE,NODES,BACKLOG,LAG,ERROR", func(source client.SourceStatus) []any {
	lag := client.Duration(time.Duration(source.Lag).Round(time.Second))
	return []any{source.Name, state(source.State), source.Since, source.Nodes, source.Backlog, formatDuration(lag), source.Error}
}}

// describeSources prints the part of the status that concerns sources.
func describeSources(s *session, status client.Status) {
	sourceTable.printSection(s.printer, "Sources", status.Sources)
	if status.InvalidMessages > 0 {
		s.logf("Sources could not publish %s; see `recapito invalid-messages list`.", formatCount(status.InvalidMessages, invalidMessageNoun))
	}
}
