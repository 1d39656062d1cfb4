package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newPutSubscriptionCommand() *cobra.Command {
	var request client.NewSubscription
	cmd := newCommand("put SUBSCRIPTION", "Create a subscription, or replace its settings and keep its secret and queue", `
recapito subscriptions put shop --endpoint https://shop.example.com/webhooks --events 'order.*'
recapito subscriptions put shop --settings @shop.json`,
		func(ctx context.Context, s *session, args []string) error {
			patch, err := s.buildSettingsPatch(ctx)
			if err != nil {
				return err
			}
			if patch["url"] == nil {
				return usageErrorf(s.cmd, "the endpoint's URL is missing; expected --endpoint, or url in --settings")
			}
			request.ID, request.Overrides = args[0], patch
			return newResultPrinter(s, describeSubscription)(s.tenant.PutSubscription(ctx, request))
		})
	addStoredSettingsFlags(cmd)
	cmd.Flags().String("endpoint", "", "the endpoint's `URL`")
	addOwnSecretFlag(cmd, &request.Secret)
	return withAliases(cmd, "apply")
}
