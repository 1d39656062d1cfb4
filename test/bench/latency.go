package main

import (
	"context"
	"fmt"
	"time"
)

// measureLatencies publishes at rate for duration or until ctx is done, and returns each event's latency in seconds.
func (b *bench) measureLatencies(ctx context.Context, r variant, rate int, duration time.Duration) []float64 {
	r.load.events = int(float64(rate) * duration.Seconds())
	tracked := r.receiver.trackLoad(r.load)
	sent, err := tracked.newGenerator().PublishAtRate(ctx, r.sender.Client, rate)
	b.must(err)
	b.waitForEvents(tracked, len(sent))
	return tracked.tracker.ComputeLatencies(sent)
}

// newHealthyVariant subscribes an endpoint that responds immediately to defaultEventType.
func (b *bench) newHealthyVariant(name string, s *service, tenant string) variant {
	r := variant{name, b.newDefaultLoad(), s.asSender(), b.startReceiver(endpointConfig{settings: filterByType(defaultEventType)})}
	r.load.tenants = []string{tenant}
	b.createSubscriptions(s.Client, r.receiver, "healthy", tenant)
	return r
}

func benchLatency(b *bench) {
	s := b.startService(nil)
	r := b.newHealthyVariant("Recapito", s, defaultTenant)
	duration := b.scaleDuration(4 * time.Second)
	for _, rate := range []int{100, 5000} {
		b.measureLatencies(context.Background(), r, rate, time.Second/2) // warm-up
		var rounds [][]float64
		for range b.rounds {
			rounds = append(rounds, b.measureLatencies(context.Background(), r, rate, duration))
		}
		getMedianPercentile := func(p int) float64 {
			return medianOf(rounds, func(latencies []float64) float64 { return percentile(latencies, p) })
		}
		workload := fmt.Sprint("publish-to-delivery latency at ", formatRate(float64(rate)))
		b.addRow(workload+", median", getMedianPercentile(50), formatMillis, atMost(0.002), formatNumber(len(rounds[0]))+" events per round")
		b.addRow(workload+", p99", getMedianPercentile(99), formatMillis, atMost(0.010), "slowest "+formatMillis(getMedianPercentile(100)))
	}
	b.profileWork(s, func() { b.measureLatencies(context.Background(), r, 5000, time.Second) })
	b.recordPeakMemory(s)
}
