package server

import (
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/source"
)

// startSources runs one loop for each of n.Sources until the node drains.
func (n *node) startSources(useCases *service.Service) {
	for _, eventSource := range n.Sources {
		metrics := n.telemetry.NewSourceMetrics(eventSource.Name)
		n.workers.Go(func() {
			source.Run(n.draining, source.Config{
				Source: eventSource, Publisher: useCases, Reports: n.store, Logger: n.Logger,
				OnResults: metrics.RecordResults, OnStatus: metrics.RecordStatus,
			})
		})
	}
}
