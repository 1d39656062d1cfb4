package server

import (
	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/fdlimit"
)

// applyDescriptorLimit fits deliveries into the process's file descriptor limit.
func (n *node) applyDescriptorLimit() {
	budget := fdlimit.ReadBudget()
	n.Egress.MaxSockets, n.maxAttempts = budget.OutboundSockets, budget.Attempts
	if budget.Attempts < dispatcher.MaxAttemptsInFlight {
		n.Logger.Info().Int("descriptor_limit", budget.Limit).Int("max_attempts_in_flight", budget.Attempts).
			Msg("the file descriptor limit reduces delivery concurrency; for the full capacity, raise ulimit -n to 16384")
	}
}
