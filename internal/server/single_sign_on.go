package server

import (
	"github.com/recapito/recapito/internal/console"
	"github.com/recapito/recapito/internal/sso"
)

// startSingleSignOn returns nil if no provider is configured. Nothing waits for the provider, so its outage affects only sign-in.
func (n *node) startSingleSignOn(publicURL string) *sso.Client {
	if n.SingleSignOn == nil {
		return nil
	}
	redirectURI := publicURL + console.CallbackPath
	client := sso.New(*n.SingleSignOn, redirectURI)
	n.workers.Go(func() {
		if err := client.Discover(n.draining); err == nil {
			n.Logger.Info().Str("redirect_uri", redirectURI).Msg("single sign-on is ready")
		} else if n.draining.Err() == nil {
			n.Logger.Warn().Str("error", sso.FormatError(err)).Msg("single sign-on is unavailable; the next sign-in tries again")
		}
	})
	return client
}
