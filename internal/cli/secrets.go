package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

// addOwnSecretFlag avoids the name --secret, so that a RECAPITO_SECRET set for verify never becomes an endpoint's secret.
func addOwnSecretFlag(cmd *cobra.Command, secret *string) {
	addNonEmptyFlag(cmd, secret, "own-secret", "a custom signing `secret` (default: generated)")
}

func newSecretCommand() *cobra.Command {
	return newCommand("secret SUBSCRIPTION", "Print the signing secret", "recapito subscriptions secret shop",
		func(ctx context.Context, s *session, args []string) error {
			return newResultPrinter(s, describeSecret)(s.tenant.Secret(ctx, args[0]))
		})
}

// describeSecret prints only the secret to stdout, for use in command substitution.
func describeSecret(s *session, secret client.Secret) {
	s.printf("%s", secret.Secret)
	if secret.PublicKey != "" {
		s.logf("The public key for ed25519 is %s", secret.PublicKey)
	}
	if !secret.OverlapEndsAt.IsZero() {
		s.logf("The receiver may keep the previous secret until %s.", s.formatTime(secret.OverlapEndsAt))
	}
}

func newRotateSecretCommand() *cobra.Command {
	var rotation client.Rotation
	var overlap time.Duration
	cmd := newCommand("rotate-secret SUBSCRIPTION", "Replace the signing secret without breaking the receiver", `
recapito subscriptions rotate-secret shop
recapito subscriptions rotate-secret shop --overlap 0s   # after a leak`,
		func(ctx context.Context, s *session, args []string) error {
			rotation.Overlap = new(client.Duration(overlap))
			return newResultPrinter(s, describeSecret)(s.tenant.RotateSecret(ctx, args[0], rotation))
		})
	addDurationFlag(cmd, &overlap, "overlap", "24h", "how long the receiver has to switch")
	addOwnSecretFlag(cmd, &rotation.Secret)
	return withAliases(cmd, "rotate")
}

func newEndOverlapCommand() *cobra.Command {
	return newForEachCommand("end-overlap SUBSCRIPTION...", "Stop signing with the previous secret", "recapito subscriptions end-overlap shop",
		"retired", "the previous secret of", client.Tenant.EndOverlap)
}
