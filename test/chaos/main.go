// Command chaos injects faults into a loaded Recapito, and verifies that no accepted event is lost,
// whether it was published through the API or committed to a PostgreSQL outbox.
//
// It runs three nodes (one with SQLite) on each topology in sequence, all on loopback. The seed determines the events, the
// receiver's failures and the order of the faults, but not their timing.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// maxRecoveryTime is the limit for delivery to resume after Redis becomes writable.
const maxRecoveryTime = 5 * time.Second

func main() {
	var (
		seed       = flag.Uint64("seed", rand.Uint64N(1e9), "random seed; the default differs for each run")
		events     = flag.Int("events", 1_000_000, "minimum total number of accepted events")
		faults     = flag.Int("faults", 100, "minimum total number of faults")
		rate       = flag.Int("rate", 5000, "maximum events published per second")
		limit      = flag.Duration("limit", time.Hour, "timeout for the whole run")
		topologies = flag.String("topologies", "standalone,sentinel,cluster,standalone+sqlite,sentinel+postgres",
			"comma-separated Redis topologies to run, each optionally with an archive")
		transactions = flag.Int("transactions", 200_000, "number of outbox transactions")
		outboxFaults = flag.Int("outbox-faults", 40, "number of faults in the outbox scenario")
		only         = flag.String("only", "", "run only this `scenario`: api or outbox")
	)
	flag.Parse()
	if *events < 1 || *faults < 1 || *rate < 1 {
		log.Fatal("-events, -faults and -rate must be at least 1")
	}
	if *outboxFaults < 1 || *transactions < minTransactionsPerFault*(*outboxFaults+1) {
		log.Fatalf("-outbox-faults must be at least 1, and -transactions at least %d times one more than that", minTransactionsPerFault)
	}
	if *only != "" && *only != "api" && *only != "outbox" {
		log.Fatalf("-only is %q; expected api or outbox", *only)
	}
	log.SetFlags(log.Ltime)
	log.Printf("seed %d", *seed)

	testbed.Run(func(t testbed.T) {
		defer exitOnTimeoutOrSignal(t, *limit)()
		if *only != "outbox" {
			checkTopologies(t, strings.Split(*topologies, ","), runConfig{seed: *seed, events: *events, faults: *faults, rate: *rate})
		}
		if *only != "api" {
			checkOutbox(t, outboxConfig{seed: *seed, transactions: *transactions, faults: *outboxFaults})
		}
	})
}

// checkTopologies publishes through the API, and divides total's events and faults among the topologies.
func checkTopologies(t testbed.T, names []string, total runConfig) {
	var reports []report
	var control report
	config := total
	config.events, config.faults = (total.events+len(names)-1)/len(names), (total.faults+len(names)-1)/len(names)
	for _, config.topology = range names {
		testbed.Run(func(t testbed.T) { reports = append(reports, runChaos(t, config)) })
	}
	testbed.Run(func(t testbed.T) { control = runChaos(t, newControlConfig(config.seed)) })

	sum := sumReports(reports)
	printTable(append(reports, sum, control))
	switch {
	case !sum.isCorrect():
		t.Fatalf("FAILED: deliveries were lost, altered, stuck, out of order or missing from history, or usage is wrong; reproduce with -seed %d", config.seed)
	case sum.maxRecovery > maxRecoveryTime:
		t.Fatalf("FAILED: delivery took over %v to resume; reproduce with -seed %d", maxRecoveryTime, config.seed)
	case control.lost == 0:
		t.Fatalf("FAILED: the control run with durability off detected no loss")
	}
	log.Print("passed: nothing was lost, altered, stuck, out of order or missing from history, usage is exact, and the control run with durability off detected its loss")
}

func checkOutbox(t testbed.T, config outboxConfig) {
	result := runOutboxChaos(t, config)
	fmt.Println(result)
	if !result.isCorrect() {
		t.Fatalf("FAILED: the published events differ from the committed rows; reproduce with -only outbox -seed %d", config.seed)
	}
	log.Print("passed: every committed row was published once and in order, and no other row was")
}

// exitOnTimeoutOrSignal stops the program and its child processes after limit, or on SIGINT or SIGTERM.
func exitOnTimeoutOrSignal(t testbed.T, limit time.Duration) (cancel func()) {
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancelTimeout := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %v", limit))
	stop := context.AfterFunc(ctx, func() { t.Fatalf("%v", context.Cause(ctx)) })
	return func() {
		stop()
		cancelTimeout()
		stopSignals()
	}
}

func printTable(reports []report) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer w.Flush()
	fmt.Fprintln(w, "topology\tfaults\taccepted\tdeliveries\tlost\taltered\tstuck\tout of order\tnot in history\twrong usage\tattempt tolerance\tduplicates\tredriven\tmax recovery\tduration\t")
	for _, r := range reports {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%v\t%v\t\n", r.topology, r.faults, r.accepted, r.deliveries,
			r.lost, r.altered, r.stuck, r.outOfOrder, r.missingFromHistory, r.wrongUsage, r.attemptTolerance,
			r.duplicates, r.redriven, r.maxRecovery.Round(time.Millisecond), r.elapsed.Round(time.Second))
	}
}
