package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	maxBatchSize = 500
	// maxBacklog throttles publishing on a slow machine, so that memory use and the final drain stay bounded.
	maxBacklog     = 20_000
	publishTimeout = 3 * time.Second
)

// startLoad starts one stream per tenant. Each retries a request until a node accepts it.
func (tr *testRun) startLoad() (stop func()) {
	var clients []testbed.Client
	for _, node := range tr.nodes {
		client := testbed.NewClient(tr.t, node.URL, node.Key)
		client.HTTP.Timeout = publishTimeout
		clients = append(clients, client)
	}
	rate := float64(tr.rate) / tenantCount
	streams := make([]*loadtest.Stream, tenantCount)
	for tenant := range streams {
		random := rand.New(rand.NewPCG(tr.seed, uint64(1+tenant)))
		firstNode := tenant % len(clients)
		streams[tenant] = &loadtest.Stream{
			Tenant: formatTenantName(tenant), Tracker: tr.trackers[tenant], Rate: rate, Retry: true,
			Nodes: slices.Concat(clients[firstNode:], clients[:firstNode]),
			AppendEvent: func(dst []byte, index int) []byte {
				return append(dst, event{tr.seed, tenant, index}.buildRequest()...)
			},
			NextBatchSize: func() int { return pickBatchSize(random, rate) },
			IsThrottled: func() bool {
				_, backlog := tr.trackers.getProgress()
				return backlog > maxBacklog
			},
		}
	}
	return loadtest.StartStreams(tr.t, streams)
}

// pickBatchSize returns 1 with probability 1/4, and otherwise up to one second of events at rate.
func pickBatchSize(random *rand.Rand, rate float64) int {
	if random.IntN(4) == 0 {
		return 1
	}
	return min(1+int(random.Float64()*rate), maxBatchSize)
}
