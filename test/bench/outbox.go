package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recapito/recapito/test/testutil/outboxtest"
	"github.com/recapito/recapito/test/testutil/pgtest"
)

// outboxFixture is a service that reads an outbox, and a connection of the application.
type outboxFixture struct {
	*service
	postgres *pgtest.Server
	conn     *pgx.Conn
	receiver *receiver
}

func (b *bench) startOutbox(tenants ...string) outboxFixture {
	postgres := pgtest.Start(b)
	url := postgres.CreateDatabase(b)
	outboxtest.CreateTable(b, url)
	f := outboxFixture{b.startService(nil, "--source", url), postgres, pgtest.Connect(b, url), b.startReceiver(endpointConfig{})}
	b.createSubscriptions(f.Client, f.receiver, "hook", tenants...)
	f.WaitForValue("/v1/status", "sources.0.state", "up")
	return f
}

// commitRows inserts the load's events from index first to end in one transaction, and returns the time just before its COMMIT.
func (b *bench) commitRows(f outboxFixture, l load, first, end int) time.Time {
	ctx := context.Background()
	tx, err := f.conn.Begin(ctx)
	b.must(err)
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"recapito_outbox"}, []string{"tenant", "type", "data"},
		pgx.CopyFromSlice(end-first, func(offset int) ([]any, error) {
			index := first + offset
			return []any{l.tenants[index%len(l.tenants)], defaultEventType, l.payloads.appendPayload(nil, l.firstSerial+index)}, nil
		}))
	b.must(err)
	committedAt := time.Now()
	b.must(tx.Commit(ctx))
	return committedAt
}

// benchOutboxLatency includes PostgreSQL's fsync: the clock starts before COMMIT is sent.
func benchOutboxLatency(b *bench) {
	const rate = 100
	f := b.startOutbox(defaultTenant)
	l := load{events: int(rate * b.scaleDuration(10*time.Second).Seconds()), payloads: b.newOrderCorpus(kb), tenants: []string{defaultTenant}}
	var rounds [][]float64
	for range b.rounds + 1 {
		tracked, committedAt, start := f.receiver.trackLoad(l), make([]time.Time, l.events), time.Now()
		for i := range committedAt {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / rate)))
			committedAt[i] = b.commitRows(f, tracked.load, i, i+1)
		}
		b.waitForEvents(tracked, l.events)
		rounds = append(rounds, tracked.tracker.ComputeLatencies(committedAt))
	}
	getMedianPercentile := func(p int) float64 { // The first round is the warm-up.
		return medianOf(rounds[1:], func(latencies []float64) float64 { return percentile(latencies, p) })
	}
	workload := "outbox, from COMMIT to arrival at " + formatRate(rate)
	b.addRow(workload+", median", getMedianPercentile(50), formatMillis, lessThan(0.010), formatNumber(l.events)+" events per round")
	b.addRow(workload+", p99", getMedianPercentile(99), formatMillis, lessThan(0.050), "slowest "+formatMillis(getMedianPercentile(100)))
}

// benchOutboxDrain gives each side its own service and the same events, since the rate depends on the history's size.
func benchOutboxDrain(b *bench) {
	l := load{events: b.scaleCount(500_000), payloads: b.newOrderCorpus(kb), tenants: makeTenantNames(b.scaleCount(1000))}
	f := b.startOutbox(l.tenants...)
	tracked := f.receiver.trackLoad(l)
	committedAt := b.commitRows(f, tracked.load, 0, l.events)
	outboxRate := float64(l.events) / b.waitForEvents(tracked, l.events).Sub(committedAt).Seconds()
	b.recordPeakMemory(f.service)
	b.must(f.Terminate())
	f.postgres.Kill()

	reference := b.startService(nil)
	b.createSubscriptions(reference.Client, f.receiver, "hook", l.tenants...)
	restRate := b.runIteration(variant{"REST", l, reference.asSender(), f.receiver}).rate
	b.addRow(fmt.Sprintf("draining an outbox of %s rows over %s tenants, against the REST API", formatNumber(l.events), formatNumber(len(l.tenants))),
		outboxRate/restRate, formatRatio, atLeast(1), fmt.Sprintf("outbox %s; single events from %d publishers %s; one round", formatRate(outboxRate), defaultPublishers, formatRate(restRate)))
}

// benchIdleOutbox counts all CPU time of the service and of PostgreSQL, including what they use without a source.
func benchIdleOutbox(b *bench) {
	f := b.startOutbox(defaultTenant)
	readCPUSeconds := func() (serviceSeconds, postgresSeconds float64) {
		for _, pid := range f.postgres.PIDs() {
			postgresSeconds += b.readCPUSeconds(pid)
		}
		return b.readCPUSeconds(f.PID()), postgresSeconds
	}
	duration := b.scaleDuration(30 * time.Second)
	serviceBefore, postgresBefore := readCPUSeconds()
	time.Sleep(duration)
	serviceAfter, postgresAfter := readCPUSeconds()
	serviceShare, postgresShare := (serviceAfter-serviceBefore)/duration.Seconds(), (postgresAfter-postgresBefore)/duration.Seconds()
	b.addRow("an idle outbox", serviceShare+postgresShare, formatCPUShare, lessThan(0.01),
		fmt.Sprintf("the whole service %s; PostgreSQL %s", formatCPUShare(serviceShare), formatCPUShare(postgresShare)))
}
