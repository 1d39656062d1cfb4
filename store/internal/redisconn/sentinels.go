package redisconn

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Sentinel does not promote a replica whose link has been down for this multiple of down-after-milliseconds.
const sentinelValidityFactor = 10

// sentinelGroup queries all sentinels of a primary. go-redis uses one, which may be on the minority side of a partition.
type sentinelGroup struct {
	options *redis.FailoverOptions

	mu      sync.Mutex
	clients map[string]*redis.SentinelClient // by address; nil after close
	runIDs  map[string]string                // of the data servers in the latest reports, by address
}

// sentinelReport is one sentinel's state.
type sentinelReport struct {
	id       string
	primary  Info
	replicas []map[string]string
	peers    []map[string]string
}

func newSentinelGroup(options *redis.FailoverOptions) *sentinelGroup {
	g := &sentinelGroup{options: options, clients: map[string]*redis.SentinelClient{}}
	g.setAddresses(nil)
	return g
}

// setAddresses keeps a client for each of discovered and for each address in the URL.
func (g *sentinelGroup) setAddresses(discovered []string) {
	addresses, o := slices.Concat(g.options.SentinelAddrs, discovered), g.options
	g.mu.Lock()
	defer g.mu.Unlock()
	for address, client := range g.clients {
		if !slices.Contains(addresses, address) {
			_ = client.Close()
			delete(g.clients, address)
		}
	}
	for _, address := range addresses {
		if g.clients != nil && g.clients[address] == nil {
			g.clients[address] = redis.NewSentinelClient(newAuxiliaryOptions(address, o.SentinelUsername, o.SentinelPassword, o.TLSConfig))
		}
	}
}

func (g *sentinelGroup) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, client := range g.clients {
		_ = client.Close()
	}
	g.clients = nil
}

func (g *sentinelGroup) readFailoverView(ctx context.Context, primaryRunID string) failoverView {
	g.mu.Lock()
	clients := maps.Clone(g.clients)
	g.mu.Unlock()
	var (
		mu      sync.Mutex
		group   sync.WaitGroup
		reports []sentinelReport
		peers   []string
	)
	for address, client := range clients {
		group.Go(func() {
			report, err := g.readReport(ctx, address, client)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				reports = append(reports, report)
				for _, peer := range report.peers {
					peers = append(peers, getAddress(peer))
				}
			}
		})
	}
	group.Wait()
	if len(reports) > 0 {
		g.setAddresses(peers)
		g.completeRunIDs(reports)
	}
	return mergeSentinelReports(reports, primaryRunID)
}

// completeRunIDs fills in the run id that a new primary had as a replica. After a failover, Sentinel reports an empty
// one until its next INFO, up to 10 s later.
func (g *sentinelGroup) completeRunIDs(reports []sentinelReport) {
	g.mu.Lock()
	defer g.mu.Unlock()
	runIDs := map[string]string{}
	for _, report := range reports {
		for _, server := range append([]map[string]string{report.primary}, report.replicas...) {
			address := getAddress(server)
			server["runid"] = cmp.Or(server["runid"], g.runIDs[address])
			runIDs[address] = cmp.Or(server["runid"], runIDs[address])
		}
	}
	g.runIDs = runIDs
}

// getAddress returns the address in a server's entry from SENTINEL.
func getAddress(fields map[string]string) string {
	return net.JoinHostPort(fields["ip"], fields["port"])
}

func (g *sentinelGroup) readReport(ctx context.Context, address string, client *redis.SentinelClient) (report sentinelReport, err error) {
	name := g.options.MasterName
	if report.primary, err = client.Master(ctx, name).Result(); err != nil {
		return report, err
	}
	if report.replicas, err = client.Replicas(ctx, name).Result(); err != nil {
		return report, err
	}
	if report.peers, err = client.Sentinels(ctx, name).Result(); err != nil {
		return report, err
	}
	// One sentinel may be known by a name and by an IP address, and must count once.
	id := redis.NewStringCmd(ctx, "sentinel", "myid")
	if report.id = address; client.Process(ctx, id) == nil {
		report.id = id.Val()
	}
	return report, nil
}

// mergeSentinelReports treats a replica as eligible if any sentinel does. It ignores sentinels that name another primary.
func mergeSentinelReports(reports []sentinelReport, primaryRunID string) (view failoverView) {
	voters, isEligible, sentinelCount := map[string]bool{}, map[string]bool{}, 1
	for _, report := range reports {
		sentinelCount = max(sentinelCount, 1+len(report.peers))
		if !report.hasPrimary(primaryRunID) {
			continue
		}
		voters[report.id] = true
		eligibleCount := 0
		for _, replica := range report.replicas {
			address := getAddress(replica)
			// The link status can be 10 s old, so it does not exclude a replica that is connected to the primary.
			isEligible[address] = isEligible[address] || isCandidate(replica)
			if isCandidate(replica) && report.hasRecentLink(replica) {
				eligibleCount++
			}
		}
		view.eligibleCount = max(view.eligibleCount, eligibleCount)
	}
	if view.isAuthoritative = 2*len(voters) > sentinelCount; view.isAuthoritative {
		maps.DeleteFunc(isEligible, func(_ string, eligible bool) bool { return eligible })
		view.ineligible = slices.Collect(maps.Keys(isEligible))
	}
	return view
}

// hasPrimary also recognizes a promoted replica, which Sentinel lists as a replica until the failover ends.
func (r sentinelReport) hasPrimary(runID string) bool {
	return r.primary["runid"] == runID || slices.ContainsFunc(r.replicas, func(replica map[string]string) bool {
		return replica["runid"] == runID && hasAnyFlag(replica["flags"], "promoted")
	})
}

func isCandidate(replica Info) bool {
	return !hasAnyFlag(replica["flags"], "s_down", "o_down", "disconnected", "promoted") && replica["slave-priority"] != "0"
}

// hasRecentLink applies Sentinel's limit. It also rejects a replica that has not synchronized since it started, whose
// master-link-down-time is negative: a wrong masterauth would otherwise block writes permanently.
func (r sentinelReport) hasRecentLink(replica Info) bool {
	downTime := replica.Int("master-link-down-time")
	return replica["master-link-status"] == "ok" || downTime > 0 && downTime <= sentinelValidityFactor*r.primary.Int("down-after-milliseconds")
}
