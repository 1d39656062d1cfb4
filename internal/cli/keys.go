package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newKeysCommand() *cobra.Command {
	rows := tableLayout[client.APIKey]{"ID,ROLE,TENANT,SUFFIX,EXPIRES,NAME", func(key client.APIKey) []any {
		return []any{key.ID, key.Role, key.Tenant, key.Hint, key.ExpiresAt, key.Name}
	}}
	return withAliases(newGroup("keys", "Create and revoke API keys",
		newCreateKeyCommand(),
		newListCommand("API keys", "recapito keys list", rows, listKeys),
		withAliases(newCommand("revoke KEY_ID", "Revoke a key and the portal links that it created, on every node within five seconds", "recapito keys revoke KEY_ID",
			func(ctx context.Context, s *session, args []string) error {
				if err := s.api.RevokeAPIKey(ctx, args[0]); err != nil {
					return err
				}
				return s.printChange("revoked", "key", args[0])
			}), "delete", "rm"),
	), "key", "api-keys")
}

func listKeys(ctx context.Context, s *session) iter.Seq2[client.APIKey, error] {
	return s.api.APIKeys(ctx)
}

func newCreateKeyCommand() *cobra.Command {
	var request client.NewAPIKey
	cmd := newCommand("create NAME", "Create a key and print it once; --tenant restricts it to one tenant", `
recapito keys create checkout --role publish
recapito keys create prometheus --role metrics
recapito keys create "acme's integration" --role subscriber --tenant acme --expires 90d`,
		func(ctx context.Context, s *session, args []string) error {
			if request.Role == "" {
				return usageErrorf(s.cmd, "--role is missing; expected admin, publish, read, subscriber or metrics")
			}
			if s.isFlagSet("tenant") {
				request.Tenant = s.tenantName
			}
			request.Name = args[0]
			return newResultPrinter(s, describeNewKey)(s.api.CreateAPIKey(ctx, request))
		})
	addChoiceFlag(cmd, &request.Role, "role", "the key's role", client.RoleAdmin, client.RolePublish, client.RoleRead, client.RoleSubscriber, client.RoleMetrics)
	addTimeFlag(cmd, &request.ExpiresAt, "expires", intoFuture, "the expiry time: a duration such as 90d, a date or a timestamp (default: never)")
	return cmd
}

func describeNewKey(s *session, key client.APIKey) {
	scope := "every tenant"
	if key.Tenant != "" {
		scope = "tenant " + key.Tenant
	}
	s.logf("Created key %s, with the role %s in %s. Store it now: it is not shown again.", key.ID, key.Role, scope)
	s.printf("%s", key.Key)
}
