package cli

import (
	"cmp"
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

var auditTable = tableLayout[client.AuditEntry]{"TIME,ACTION,TENANT,RESOURCE,ACTOR,ADDRESS,OUTCOME,CHANGED", func(e client.AuditEntry) []any {
	var fields []string
	for _, change := range e.Changes {
		fields = append(fields, change.Field)
	}
	return []any{e.At, e.Action, e.Tenant, e.ResourceID, cmp.Or(e.Actor.Name, e.Actor.Type), e.SourceAddress, e.Outcome, fields}
}}

func newAuditCommand() *cobra.Command {
	var filter client.AuditFilter
	var subscriptionID string
	var allTenants bool
	cmd := newListCommand("audit entries", `
recapito audit --since 24h
recapito audit --tenant acme --action 'subscription.*' --json
recapito audit --actor jane@acme.example --limit 0 --csv
recapito audit --tenant acme --subscription shop`,
		auditTable, func(ctx context.Context, s *session) iter.Seq2[client.AuditEntry, error] {
			if subscriptionID != "" {
				return s.tenant.SubscriptionHistory(ctx, subscriptionID)
			}
			if s.isFlagSet("tenant") && !allTenants {
				filter.Tenant = s.tenantName
			}
			return s.api.AuditEntries(ctx, filter)
		})
	cmd.Use, cmd.Aliases, cmd.Short = "audit", nil, "List the audit log: who changed what, and from where"
	cmd.Long = "List the audit log, newest first. It covers all tenants unless --tenant is set. --json adds the old and new values."
	addNonEmptyFlag(cmd, &filter.Actor, "actor", "only entries of the actor with this id or `name`")
	addNonEmptyFlag(cmd, &filter.Action, "action", "only this action, or a pattern such as 'subscription.*'")
	addTimeRangeFlags(cmd, &filter.Since, &filter.Until, "entries recorded")
	addSubscriptionFlag(cmd, &subscriptionID, "only the history of this subscription, which a subscriber key may also read")
	cmd.Flags().BoolVarP(&allTenants, "all-tenants", "A", false, "ignore --tenant and RECAPITO_TENANT")
	for _, name := range []string{"actor", "action", "since", "until", "all-tenants"} {
		cmd.MarkFlagsMutuallyExclusive("subscription", name)
	}
	return cmd
}
