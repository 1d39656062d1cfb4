package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newPortalCommand() *cobra.Command {
	var lifetime time.Duration
	var actor string
	link := newCommand("link", "Create a portal link, with which a customer manages its own webhooks", "recapito portal link --tenant acme --expires 24h",
		func(ctx context.Context, s *session, _ []string) error {
			return newResultPrinter(s, describePortalLink)(s.tenant.CreatePortalLinkFor(ctx, actor, lifetime))
		})
	addDurationFlag(link, &lifetime, "expires", "1h", "the link's lifetime")
	addNonEmptyFlag(link, &actor, "actor", "the `name` of the link's user, for the audit log")

	revoke := newCommand("revoke", "Revoke all of a tenant's portal links", "recapito portal revoke --tenant acme",
		func(ctx context.Context, s *session, _ []string) error {
			if err := s.tenant.RevokePortalLinks(ctx); err != nil {
				return err
			}
			return s.printChange("revoked", "the portal links of tenant", s.tenantName)
		})
	return newGroup("portal", "Create and revoke customer portal links", link, revoke)
}

func describePortalLink(s *session, link client.PortalLink) {
	s.printf("%s", link.URL)
	s.logf("Anyone with this link has subscriber access to tenant %s until %s.", s.tenantName, s.formatTime(link.ExpiresAt))
}
