package server

import "github.com/recapito/recapito/internal/email"

// startEmail sends email until the node drains, if an SMTP server is configured.
func (n *node) startEmail() {
	metrics := n.telemetry.NewEmailMetrics()
	if n.Email.Server == nil {
		return
	}
	n.workers.Go(func() {
		email.Run(n.draining, email.Config{
			Settings: n.Email, Store: n.store, Logger: n.Logger, OnResult: metrics.RecordResult, OnBacklog: metrics.RecordBacklog,
		})
	})
}
