package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	nodeCount   = 3
	tenantCount = 12
	// stuckTimeout is well above the longest lease, retry delay and circuit probe interval.
	stuckTimeout = 45 * time.Second
)

var nodeFlags = []string{"--timeout", "2s", "--retry-base", "200ms", "--retry-cap", "500ms", "--idempotency-window", "3m"}

// runConfig configures a run. If faults is 0, each kind of fault is injected once.
type runConfig struct {
	topology             string // of Redis, optionally followed by +sqlite or +postgres
	seed                 uint64
	events, faults, rate int
}

// newControlConfig returns the configuration of a run that must lose events.
func newControlConfig(seed uint64) runConfig {
	return runConfig{topology: lossyTopology, seed: seed, events: 3000, faults: 2, rate: 1000}
}

// testRun is the state of a run.
type testRun struct {
	runConfig
	t        testbed.T
	random   *rand.Rand
	redis    *topology
	archive  *archiveDatabase // nil if it is off
	nodes    []*testbed.Node
	trackers deliveryTrackers
	attempts [tenantCount]attemptTracker
	probes   livenessProbes

	suspendedNode *testbed.Node
	resumeAt      time.Time
	maxRecovery   time.Duration
}

func runChaos(t testbed.T, p runConfig) report {
	started := time.Now()
	tr := &testRun{runConfig: p, t: t, random: rand.New(rand.NewPCG(p.seed, 0)), trackers: newDeliveryTrackers(p.seed, tenantCount)}
	tr.setUp()

	stopLoad := tr.startLoad()
	faults := tr.scheduleFaults()
	for i, inject := range faults {
		tr.waitForAccepted((i + 1) * p.events / (len(faults) + 1))
		tr.redis.waitForHealthy()
		description := inject(tr)
		tr.redis.waitForHealthy()
		accepted, backlog := tr.trackers.getProgress()
		t.Logf("%s %d/%d: %s (%d accepted, %d outstanding)", p.topology, i+1, len(faults), description, accepted, backlog)
	}
	tr.resumeNode()
	tr.waitForAccepted(p.events)
	stopLoad()

	probeAttemptCounts := tr.stopProbes()
	remaining, redriven := tr.drainBacklog()
	r := tr.trackers.buildReport(remaining)
	r.topology, r.faults, r.redriven = p.topology, len(faults), redriven
	tr.checkUsage(&r, probeAttemptCounts)
	if tr.archive != nil {
		r.missingFromHistory = tr.countMissingFromHistory()
	}
	r.maxRecovery, r.elapsed = tr.maxRecovery, time.Since(started)
	return r
}

func (tr *testRun) setUp() {
	classifiersByPath := map[string]loadtest.Classifier{}
	for tenant, tracker := range tr.trackers {
		for subscription, name := range subscriptionNames {
			classify := endpoint{tr.seed, tenant, subscription, tracker}.classifyRequest
			classifiersByPath[formatEndpointPath(tenant, name)] = tr.attempts[tenant].wrapClassifier(classify)
		}
		classifiersByPath[formatEndpointPath(tenant, "probe")] = tr.probes.newClassifier(tenant)
	}
	receiver := loadtest.NewUnstartedReceiver(tr.t, func(request *http.Request, body []byte) loadtest.Outcome {
		if classify := classifiersByPath[request.URL.Path]; classify != nil {
			return classify(request, body)
		}
		return loadtest.Outcome{Action: loadtest.Reject}
	})
	receiver.Start()

	tr.startNodes()
	for tenant := range tenantCount {
		for subscription, name := range subscriptionNames {
			// Some plain deliveries are dead-lettered, and redriven at the end. An ordered one must not be: that unblocks its key.
			attempts := [...]int{plain: 2, ordered: 100}[subscription]
			tr.nodes[0].Subscribe(formatTenantName(tenant), receiver.URL+formatEndpointPath(tenant, name), testbed.Object{
				"event_types": []string{name, "both"}, "secret": formatSecret(tenant, subscription),
				"ordered": subscription == ordered, "retry": testbed.Object{"max_attempts": attempts}, "batch": getBatchSetting(tenant),
				"transform": getTransformSetting(tenant),
			})
		}
		startLivenessProbe(tr.nodes[0].Client, tenant, receiver.URL+formatEndpointPath(tenant, "probe"))
	}
	if tr.topology == lossyTopology { // so that a restart loses events but keeps the subscriptions
		tr.redis.mustDo(tr.redis.Servers[0], "SAVE")
	}
}

// startNodes starts Redis, the archive if there is one, and the nodes. Trimming or eviction runs during every fault.
func (tr *testRun) startNodes() {
	redisName, dialect, hasArchive := strings.Cut(tr.topology, "+")
	tr.redis = startTopology(tr.t, redisName)
	count, archiveURL, historyFlags := nodeCount, testbed.ArchiveOff, []string{"--retention", "10s"}
	if hasArchive {
		tr.archive = startArchive(tr.t, dialect)
		archiveURL, historyFlags = tr.archive.url, []string{"--archive-after", "0s"}
		if tr.archive.postgres == nil { // SQLite serves one node
			count = 1
		}
	}
	for i := range count {
		tr.nodes = append(tr.nodes, testbed.StartWith(tr.t, testbed.Options{
			Redis: &tr.redis.Redis, ArchiveURL: archiveURL, Args: slices.Concat(nodeFlags, historyFlags, tr.redis.flags), Env: getArchiveNodeEnv(i),
		}))
	}
}

// scheduleFaults concatenates random permutations of the fault kinds, so that all kinds are about equally frequent.
func (tr *testRun) scheduleFaults() []fault {
	kinds := tr.redis.faults
	if tr.archive != nil {
		kinds = slices.Concat(kinds, tr.archive.faults)
	}
	var faults []fault
	for count := cmp.Or(tr.faults, len(kinds)); len(faults) < count; {
		for _, i := range tr.random.Perm(len(kinds))[:min(len(kinds), count-len(faults))] {
			faults = append(faults, kinds[i])
		}
	}
	return faults
}

// waitForAccepted waits until the accepted count reaches events and has grown by at least rate/4.
func (tr *testRun) waitForAccepted(events int) {
	accepted, _ := tr.trackers.getProgress()
	events = max(events, accepted+tr.rate/4)
	for lastProgressAt := time.Now(); accepted < events; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(tr.resumeAt) {
			tr.resumeNode()
		}
		if now, backlog := tr.trackers.getProgress(); now > accepted {
			accepted, lastProgressAt = now, time.Now()
		} else if time.Since(lastProgressAt) > redistest.WaitTimeout {
			tr.t.Fatalf("nothing was accepted for %v; %d deliveries are outstanding", redistest.WaitTimeout, backlog)
		}
	}
}

func (tr *testRun) resumeNode() {
	if tr.suspendedNode != nil {
		tr.suspendedNode.Resume()
		tr.suspendedNode = nil
	}
}

// measureRecovery measures the time from Redis becoming writable until delivery resumes for every tenant.
func (tr *testRun) measureRecovery(excluded *redistest.Server) string {
	tr.redis.waitForWritable(excluded)
	elapsed := tr.probes.measureRecovery(tr.t, tenantCount)
	tr.maxRecovery = max(tr.maxRecovery, elapsed)
	return fmt.Sprint("delivery resumed in ", elapsed.Round(time.Millisecond))
}

// drainBacklog redrives dead letters until nothing is pending or dead, or there is no progress for stuckTimeout.
func (tr *testRun) drainBacklog() (remaining, redriven int) {
	node := tr.nodes[0]
	for tenant := range tenantCount {
		node.Do(http.MethodDelete, "/v1/tenants/"+formatTenantName(tenant)+"/subscriptions/probe", nil).ExpectStatus(http.StatusNoContent)
	}
	for minimum, lastProgressAt := math.MaxInt, time.Now(); minimum > 0 && time.Since(lastProgressAt) < stuckTimeout; time.Sleep(200 * time.Millisecond) {
		redriven += node.Post("/v1/dead-letters/redrive", testbed.Object{}).ExpectStatus(http.StatusOK).Int("count")
		status := node.Get("/v1/status").ExpectStatus(http.StatusOK)
		if remaining = status.Int("pending") + status.Int("dead"); remaining < minimum {
			minimum, lastProgressAt = remaining, time.Now()
		}
	}
	return remaining, redriven
}
