package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

// variant is one side of a comparison: a load, the system that it is published to, and the receiver.
type variant struct {
	name     string
	load     load
	sender   sender
	receiver *receiver
}

// iteration is one run of a load, from its first publish to its last delivery.
type iteration struct {
	rate float64   // deliveries per second
	cpu  []float64 // µs per delivery, for each of the variant's processes
}

// result holds a variant's iterations.
type result struct {
	variant
	iterations []iteration
}

func (r variant) listProcesses() []process {
	return append(slices.Clone(r.sender.processes), process{"load and receiver", os.Getpid()})
}

func (r variant) countDeliveries() int { return r.load.events * r.receiver.perTenant }

func (b *bench) runIteration(r variant) iteration {
	tracked := r.receiver.trackLoad(r.load)
	var cpu []float64
	for _, p := range r.listProcesses() {
		cpu = append(cpu, b.readCPUSeconds(p.pid))
	}
	start := time.Now()
	b.must(tracked.publish(r.sender.Client))
	last := b.waitForEvents(tracked, r.load.events)
	if wait := r.sender.waitForBackgroundWork; wait != nil {
		if ended := wait(); ended.After(last) {
			last = ended
		}
	}
	time.Sleep(r.receiver.delay + 50*time.Millisecond) // Attribute the CPU for recording the last results to this iteration.

	deliveries := float64(r.countDeliveries())
	for i, p := range r.listProcesses() {
		cpu[i] = (b.readCPUSeconds(p.pid) - cpu[i]) * 1e6 / deliveries
	}
	return iteration{deliveries / last.Sub(start).Seconds(), cpu}
}

// runInterleaved runs subject, which uses s, and the references in alternation, after a short warm-up of each.
func (b *bench) runInterleaved(s *service, subject variant, references ...variant) []result {
	var results []result
	for _, r := range append([]variant{subject}, references...) {
		results = append(results, result{variant: r})
		r.load.events = max(1, r.load.events/10)
		b.runIteration(r)
	}
	logCommands := b.countCommands(s)
	for range b.rounds {
		for i := range results {
			measured := b.runIteration(results[i].variant)
			results[i].iterations = append(results[i].iterations, measured)
			log.Printf("%s: %s", results[i].name, formatRate(measured.rate))
		}
	}
	logCommands(b.rounds * subject.countDeliveries())
	b.profileWork(s, func() { b.runIteration(subject) })
	return results
}

// compareRates adds a row for the ratio of subject's rate to reference's.
func (b *bench) compareRates(workload string, minRatio float64, s *service, subject, reference variant) {
	results := b.runInterleaved(s, subject, reference)
	b.addRatioRow(workload, atLeast(minRatio), results[0], results[1])
}

func (b *bench) addRatioRow(workload string, goal target, subject, reference result) {
	b.addRow(workload, subject.getMedianRate()/reference.getMedianRate(), formatRatio, goal, fmt.Sprint(subject, "; ", reference))
}

func (r result) getMedianRate() float64 {
	return medianOf(r.iterations, func(l iteration) float64 { return l.rate })
}

func (r result) String() string {
	var costs []string
	for i, process := range r.listProcesses() {
		costs = append(costs, fmt.Sprintf("%s %.1f", process.name, medianOf(r.iterations, func(l iteration) float64 { return l.cpu[i] })))
	}
	return fmt.Sprintf("%s %s (CPU µs per delivery: %s)", r.name, formatRate(r.getMedianRate()), strings.Join(costs, ", "))
}
