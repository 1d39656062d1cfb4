// Bench measures the real binary, at default settings and over HTTP, against its targets for speed and memory.
// It prints a Markdown table, and exits with status 1 if a run loses or corrupts an event or a target is missed.
// It reads /proc, so it runs on Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// scenario starts its own processes and adds rows to the report.
type scenario struct {
	name string
	run  func(*bench)
}

var scenarios = []scenario{
	{"steady", benchSteadyState},
	{"1kb", benchOneEndpoint},
	{"tenants", benchManyTenants},
	{"20kb", benchLargeEvents},
	{"fan-out", benchFanOut},
	{"https1", benchHTTPS(1)},
	{"https2", benchHTTPS(2)},
	{"slow-fsync", benchSlowFsync},
	{"slow-network", benchSlowNetwork},
	{"batch", benchBatchPublish},
	{"cross-tenant", benchCrossTenantBatches},
	{"broadcast", benchBroadcast},
	{"batched-delivery", benchBatchedDelivery},
	{"features", benchFeatures},
	{"transform", benchTransform},
	{"quotas", benchQuotas},
	{"latency", benchLatency},
	{"pending", benchBacklog},
	{"subscriptions", benchManySubscriptions},
	{"start", benchStartup},
	{"1mib", benchMaxPayloads},
	{"hanging", benchHangingEndpoints},
	{"drain", benchBacklogDrain},
	{"slow", benchSlowEndpoints},
	{"ordered", benchOrdered},
	{"filters", benchFilters},
	{"budget", benchMemoryBudget},
	{"back-pressure", benchBackPressure},
	{"sizes", benchSizes},
	{"history", benchHistory},
	{"publish-file", benchPublishFile},
	{"outbox-latency", benchOutboxLatency},
	{"outbox-drain", benchOutboxDrain},
	{"outbox-idle", benchIdleOutbox},
}

type options struct {
	rounds           int
	scale            float64
	seed             uint64
	profileDir       string
	commandStats     bool
	baselineRevision string
}

// bench is the context passed to a scenario.
type bench struct {
	testbed.T
	options
	*report
	scenario string
	baseline *baselineBuild // nil without -baseline
}

func main() {
	log.SetFlags(log.Ltime)
	var o options
	only := flag.String("only", "", "scenarios to run, as comma-separated `names` or regular expressions; the default omits sqlite-* and postgres-*: "+joinScenarioNames())
	flag.IntVar(&o.rounds, "rounds", 3, "measured iterations of each variant; the median is reported")
	flag.Float64Var(&o.scale, "scale", 1, "`factor` applied to counts and durations, for quick runs")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e9), "random seed of the payloads; the default differs for each run")
	flag.StringVar(&o.profileDir, "profile", "", "write CPU profiles of the service under load to this `directory`")
	flag.BoolVar(&o.commandStats, "commandstats", false, "log the commands that Redis ran under load")
	flag.StringVar(&o.baselineRevision, "baseline", "", "also run the scenarios that use the relay on this git `revision`, and report the ratio to it")
	flag.Parse()

	selected, err := selectScenarios(*only)
	if err != nil {
		log.Fatalf("-only: %v", err)
	}
	if o.rounds < 1 || o.scale <= 0 || flag.NArg() > 0 {
		log.Fatal("-rounds and -scale must be positive, and positional arguments are not accepted")
	}
	if missed := runScenarios(selected, o); missed > 0 {
		log.Fatalf("targets missed: %d", missed)
	}
}

func runScenarios(selected []scenario, o options) (missed int) {
	results := &report{started: time.Now()}
	testbed.Run(func(t testbed.T) {
		go stopOnSignal(t)
		log.Printf("seed %d", o.seed)
		t.Cleanup(func() { results.printTable(os.Stdout, o) }) // A failed run still prints the rows collected so far.
		testbed.BuildBinary(t)
		var baseline *baselineBuild
		if o.baselineRevision != "" {
			baseline = buildBaseline(t, o.baselineRevision)
		}
		for _, s := range selected {
			log.Printf("== %s", s.name)
			testbed.Run(func(t testbed.T) { s.run(&bench{t, o, results, s.name, baseline}) })
		}
		results.addPeakMemoryRow()
	})
	return results.countMissed()
}

// stopOnSignal cleans up after an interrupt: the data directories can take gigabytes.
func stopOnSignal(t testbed.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	t.Fatalf("stopped: %v", <-signals)
}

func listAllScenarios() []scenario { return slices.Concat(scenarios, archiveScenarios) }

func selectScenarios(only string) ([]scenario, error) {
	if only == "" {
		return scenarios, nil
	}
	var patterns []*regexp.Regexp
	for name := range strings.SplitSeq(only, ",") {
		pattern, err := regexp.Compile("^(?:" + strings.TrimSpace(name) + ")$")
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(listAllScenarios(), func(s scenario) bool { return pattern.MatchString(s.name) }) {
			return nil, fmt.Errorf("%q matches none of %s", name, joinScenarioNames())
		}
		patterns = append(patterns, pattern)
	}
	return slices.DeleteFunc(listAllScenarios(), func(s scenario) bool {
		return !slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(s.name) })
	}), nil
}

func joinScenarioNames() string {
	var names []string
	for _, s := range listAllScenarios() {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

// scaleCount applies -scale to a count.
func (b *bench) scaleCount(full int) int { return max(1, int(float64(full)*b.scale)) }

// scaleDuration applies -scale to a duration.
func (b *bench) scaleDuration(full time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(full)*b.scale))
}

// must aborts the run if err is not nil.
func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%s: %v", b.scenario, err)
	}
}
