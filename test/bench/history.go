package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// probeTiming holds a probe's median seconds on each dataset, and its longest Redis command on the large one.
type probeTiming struct {
	probe                        string
	small, large, longestCommand float64
}

func (t probeTiming) getGrowthRatio() float64 { return t.large / t.small }

func (t probeTiming) String() string {
	name, _, _ := strings.Cut(t.probe, " {")
	return fmt.Sprintf("`%s` %s (%s with a tenth of the data)", strings.ReplaceAll(name, "$", ""), formatMillis(t.large), formatMillis(t.small))
}

// benchHistory times every read and action on stored data, on a large dataset and on one a tenth of its size.
func benchHistory(b *bench) {
	events := max(10_000, b.scaleCount(1_000_000))
	small, large := b.createDataset(events/10), b.createDataset(events)
	datasetSuffix := fmt.Sprintf(" with %s events, %s dead letters and %s tenants", formatNumber(events), formatNumber(large.deadLetters.events), formatNumber(len(large.tenants)))
	measure := func(rounds int, probes []string, run func(*dataset, string)) []probeTiming {
		return b.timeProbes(small, large, rounds, probes, run)
	}

	lists := measure(5*b.rounds, listPages, b.runAPIProbe)
	b.addSlowest("slowest list page"+datasetSuffix, lists, lessThan(0.020))
	worstGrowth := slices.MaxFunc(lists, func(x, y probeTiming) int { return cmp.Compare(x.getGrowthRatio(), y.getGrowthRatio()) })
	b.addRow("a list page's time with ten times the data, at worst", worstGrowth.getGrowthRatio(), formatRatio, atMost(2), worstGrowth.String())
	b.addLongestCommand("longest script of a list page", lists, atMost(0.020))
	b.addSlowest("slowest console or portal page"+datasetSuffix, measure(2*b.rounds-1, listWebPages(), b.runPageProbe), lessThan(0.100))

	calls := measure(2*b.rounds-1, otherCalls, b.runAPIProbe)
	b.addSlowest("slowest other API call", calls, target{})
	b.addLongestCommand("longest script of another API call", calls, target{})
	b.addSlowest("slowest client command", measure(b.rounds, clientCommands, b.runCommandProbe), target{})
	b.addSlowest("slowest command that scans all data", measure(1, longCommands, b.runCommandProbe), target{})
	b.redriveAll(large)
}

// timeProbes runs the probes in their order, once in each round and alternating between the datasets.
func (b *bench) timeProbes(small, large *dataset, rounds int, probes []string, run func(*dataset, string)) []probeTiming {
	timings := make([]probeTiming, len(probes))
	seconds := map[*dataset][][]float64{small: make([][]float64, len(probes)), large: make([][]float64, len(probes))}
	for round := range rounds {
		for i, probe := range probes {
			for _, d := range []*dataset{small, large} {
				d.startRound(round)
				longestCommand := b.measureLongestCommand(d.service, func() {
					start := time.Now()
					run(d, d.expandVariables(probe))
					seconds[d][i] = append(seconds[d][i], time.Since(start).Seconds())
				})
				if d == large {
					timings[i].longestCommand = max(timings[i].longestCommand, longestCommand)
				}
			}
		}
	}
	for i, probe := range probes {
		timings[i] = probeTiming{probe, median(seconds[small][i]), median(seconds[large][i]), timings[i].longestCommand}
		log.Printf("%v, longest Redis command %s", timings[i], formatMillis(timings[i].longestCommand))
	}
	return timings
}

// runAPIProbe sends a probe of the form "METHOD path [body]". It stores the id of a new API key in $key.
func (b *bench) runAPIProbe(d *dataset, probe string) {
	method, rest, _ := strings.Cut(probe, " ")
	path, body, _ := strings.Cut(rest, " ")
	response := b.mustRequest(d.Client, method, path, body)
	if method == http.MethodPost && path == "/v1/api-keys" {
		d.variables["key"] = response.Text("id")
	}
}

func (b *bench) runPageProbe(d *dataset, path string) {
	b.mustRequest(d.browser, http.MethodGet, path, nil)
}

func (b *bench) runCommandProbe(d *dataset, line string) {
	b.runCommand(d.service, strings.Fields(line)...)
}

func (b *bench) addSlowest(workload string, timings []probeTiming, bound target) {
	timings = slices.SortedFunc(slices.Values(timings), func(x, y probeTiming) int { return cmp.Compare(y.large, x.large) })
	b.addRow(workload, timings[0].large, formatMillis, bound, fmt.Sprintf("of %d: %v, then %v", len(timings), timings[0], timings[1]))
}

func (b *bench) addLongestCommand(workload string, timings []probeTiming, bound target) {
	longest := slices.MaxFunc(timings, func(x, y probeTiming) int { return cmp.Compare(x.longestCommand, y.longestCommand) })
	b.addRow(workload, longest.longestCommand, formatMillis, bound, "by SLOWLOG, during "+longest.String())
}

// redriveAll pages through a redrive of all tenants, while the redriven dead letters are being delivered.
func (b *bench) redriveAll(d *dataset) {
	b.mustRequest(d.Client, http.MethodDelete, d.expandVariables("$T/subscriptions/disposable-0"), nil)
	d.waitForStatus("dead", d.deadLetters.events)
	d.broken.rejecting.Store(false)
	b.startProfile(d.service)

	var elapsed, arrived time.Duration
	longestCommand := b.measureLongestCommand(d.service, func() {
		start, body := time.Now(), testbed.Object{}
		for body["cursor"] != "" {
			body["cursor"] = b.mustRequest(d.Client, http.MethodPost, "/v1/dead-letters/redrive", body).Text("next_cursor")
			if elapsed = time.Since(start); elapsed > commandTimeout {
				b.must(fmt.Errorf("the redrive still has a cursor after %v", elapsed))
			}
		}
		arrived = b.waitForEvents(d.deadLetters, d.deadLetters.events).Sub(start)
	})
	b.addRow("redrive of "+formatNumber(d.deadLetters.events)+" dead letters", elapsed.Seconds(), formatSeconds, lessThan(10), "the last one arrived after "+formatSeconds(arrived.Seconds()))
	b.addRow("longest script during that redrive", longestCommand, formatMillis, atMost(0.020), "by SLOWLOG, including delivery scripts")
}
