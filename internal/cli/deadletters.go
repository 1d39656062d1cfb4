package cli

import (
	"cmp"
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newDeadLettersCommand() *cobra.Command {
	return withAliases(newGroup("dead-letters", "Inspect, redrive and purge the dead-letter queue",
		newListDeadLettersCommand(),
		newGetCommand("get LETTER", "Show a dead letter with its attempts and its event", "recapito dead-letters get LETTER", client.Tenant.DeadLetter, describeDelivery),
		newRedriveCommand(),
		newPurgeCommand(),
	), "dead-letter", "dead")
}

// A deadLetterSelection holds the filter flags of a dead-letters command.
type deadLetterSelection struct {
	filter     client.DeadLetterFilter
	allTenants bool
}

// deadLetterSource is implemented by client.Tenant for one tenant, and by client.Client for all tenants.
type deadLetterSource interface {
	DeadLetters(context.Context, client.DeadLetterFilter) iter.Seq2[client.Delivery, error]
	RedriveAll(context.Context, client.DeadLetterFilter, client.Bulk) (client.Tally, error)
}

func (l *deadLetterSelection) addFlags(cmd *cobra.Command, acrossTenants bool) *cobra.Command {
	addSubscriptionFlag(cmd, &l.filter.SubscriptionID, "only dead letters of the subscription with this `id`")
	addTypeFlag(cmd, &l.filter.EventType, "only dead letters whose event has this type")
	addChoiceFlag(cmd, &l.filter.Reason, "reason", "only dead letters with this reason", client.AttemptsExhausted, client.SubscriptionDisabled, client.FilterCostExceeded, client.TransformFailed)
	addTimeRangeFlags(cmd, &l.filter.Since, &l.filter.Until, "deliveries dead-lettered")
	if acrossTenants {
		cmd.Flags().BoolVarP(&l.allTenants, "all-tenants", "A", false, "in every tenant")
	}
	return cmd
}

func (l *deadLetterSelection) selectSource(s *session) deadLetterSource {
	if l.allTenants {
		return s.api
	}
	return s.tenant
}

func (l *deadLetterSelection) list(ctx context.Context, s *session) iter.Seq2[client.Delivery, error] {
	return l.selectSource(s).DeadLetters(ctx, l.filter)
}

// A deadLetterOperation is redrive or purge, in its single and its bulk form.
type deadLetterOperation struct {
	verb, pastTense string
	applyOne        mutateFunc
	applyAll        func(context.Context, client.DeadLetterFilter, client.Bulk) (client.Tally, error)
}

// apply runs operation on the dead letters in ids or, if ids is empty, on all that match the filter.
func (l *deadLetterSelection) apply(ctx context.Context, s *session, ids []string, operation deadLetterOperation) error {
	if len(ids) > 0 {
		if *l != (deadLetterSelection{}) || s.isFlagSet("dry-run") {
			return usageErrorf(s.cmd, "dead letter ids cannot be combined with filters or --dry-run")
		}
		return s.mutateEach(ctx, ids, operation.pastTense, "dead letter", operation.applyOne)
	}
	scope := s.formatScope()
	if l.allTenants {
		scope = " in all tenants"
	}
	return s.runBulk(ctx, bulkJob{operation.verb, operation.pastTense, "dead letter", scope, func(bulk client.Bulk) (client.Tally, error) {
		return operation.applyAll(ctx, l.filter, bulk)
	}})
}

func newListDeadLettersCommand() *cobra.Command {
	var selection deadLetterSelection
	rows := tableLayout[client.Delivery]{"ID,TENANT,SUBSCRIPTION,TYPE,DEAD AT,LAST ERROR", func(d client.Delivery) []any {
		return []any{d.ID, d.Tenant, d.SubscriptionID, d.EventType, d.DeadAt, cmp.Or(d.LastError, string(d.DeadReason))}
	}}
	return selection.addFlags(newListCommand("dead letters", `
recapito dead-letters list --tenant acme
recapito dead-letters list --all-tenants --since 1h`, rows, selection.list), true)
}

func newRedriveCommand() *cobra.Command {
	var selection deadLetterSelection
	cmd := newCommand("redrive [LETTER...]", "Requeue dead letters, by id or by filter", `
recapito dead-letters redrive --tenant acme --subscription shop
recapito dead-letters redrive --all-tenants --since 2h --yes
recapito dead-letters redrive LETTER`,
		func(ctx context.Context, s *session, ids []string) error {
			return selection.apply(ctx, s, ids, deadLetterOperation{"redrive", "redrove", client.Tenant.Redrive, selection.selectSource(s).RedriveAll})
		})
	addBulkFlags(cmd)
	return withAliases(selection.addFlags(cmd, true), "retry")
}

func newPurgeCommand() *cobra.Command {
	var selection deadLetterSelection
	cmd := newCommand("purge [LETTER...]", "Discard dead letters without sending them, by id or by filter", `
recapito dead-letters purge --tenant acme --until 30d
recapito dead-letters purge LETTER`,
		func(ctx context.Context, s *session, ids []string) error {
			return selection.apply(ctx, s, ids, deadLetterOperation{"purge", "purged", client.Tenant.Discard, s.tenant.DiscardAll})
		})
	addBulkFlags(cmd)
	return withAliases(selection.addFlags(cmd, false), "discard")
}
