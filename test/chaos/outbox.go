package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/outboxtest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	outboxWriterCount = 16
	// minTransactionsPerFault ensures that some row is committed between two faults.
	minTransactionsPerFault = 100
	keysPerWriter           = 12
	// One transaction in lateCommitInterval waits before it commits, so that later rows become visible first.
	lateCommitInterval = 200
	lateCommitDelay    = 20 * time.Millisecond
)

// outboxConfig configures a run of the outbox scenario.
type outboxConfig struct {
	seed                 uint64
	transactions, faults int
	// killOnly omits suspending a node, which can stall the outbox for seconds.
	killOnly bool
}

// outboxRun writes transactions to an outbox that three nodes read, while nodes, Redis and PostgreSQL fail.
// Each transaction also inserts its index into a ledger, which decides whether an interrupted commit took effect.
type outboxRun struct {
	*testRun
	postgres    *pgtest.Server
	databaseURL string
	arrivals    *outboxTracker

	startedCount atomic.Int64
	// indexLimit keeps the writers from finishing before the last fault.
	indexLimit atomic.Int64
}

func runOutboxChaos(t testbed.T, config outboxConfig) outboxReport {
	started := time.Now()
	run := &outboxRun{testRun: &testRun{t: t, random: rand.New(rand.NewPCG(config.seed, 0))}, arrivals: newOutboxTracker()}
	run.seed = config.seed
	run.startProcesses()

	var writers sync.WaitGroup
	for writer := range outboxWriterCount {
		writers.Go(func() { run.writeTransactions(writer, config.transactions) })
	}
	run.redis.faults = []fault{killNode, killRedis, run.killPostgres}
	if !config.killOnly {
		run.redis.faults = append(run.redis.faults, suspendNode)
	}
	run.faults = config.faults
	faults := run.scheduleFaults()
	stepSize := config.transactions / (len(faults) + 1)
	for i, inject := range faults {
		arrivedCount := run.arrivals.countArrived()
		run.indexLimit.Store(int64((i + 1) * stepSize))
		run.waitForProgress(i*stepSize+stepSize/2, arrivedCount)
		t.Logf("outbox %d/%d: %s (%d transactions, %d arrived)", i+1, len(faults), inject(run.testRun), run.startedCount.Load(), run.arrivals.countArrived())
	}
	run.indexLimit.Store(int64(config.transactions))
	run.resumeNode()
	writers.Wait()

	conn := pgtest.Connect(t, run.databaseURL)
	stuckCount := run.waitForDrain(conn)
	rows, _ := conn.Query(context.Background(), "SELECT index FROM ledger") // CollectRows returns the error.
	committed, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		t.Fatalf("read the ledger: %v", err)
	}
	result := run.arrivals.buildReport(committed)
	result.faults, result.transactions, result.stuck, result.elapsed = len(faults), config.transactions, stuckCount, time.Since(started)
	return result
}

func (run *outboxRun) startProcesses() {
	run.postgres = pgtest.Start(run.t)
	run.databaseURL = run.postgres.CreateDatabase(run.t)
	outboxtest.CreateTable(run.t, run.databaseURL)
	pgtest.Exec(run.t, run.databaseURL, "CREATE TABLE ledger (index int NOT NULL)")
	receiver := loadtest.NewUnstartedReceiver(run.t, run.arrivals.classifyRequest)
	receiver.Start()
	run.redis = startTopology(run.t, "standalone")
	args := slices.Concat(nodeFlags, []string{"--retention", "10s", "--source", run.databaseURL})
	for range nodeCount {
		options := testbed.Options{Redis: &run.redis.Redis, ArchiveURL: testbed.ArchiveOff, Args: args}
		run.nodes = append(run.nodes, testbed.StartWith(run.t, options))
	}
	for tenant := range tenantCount {
		run.nodes[0].Subscribe(formatTenantName(tenant), receiver.URL, testbed.Object{"ordered": true, "retry": testbed.Object{"max_attempts": 100}})
	}
}

// writeTransactions runs one writer's share in order of index. Each ordering key belongs to one writer.
func (run *outboxRun) writeTransactions(writer, totalCount int) {
	ctx, random := context.Background(), rand.New(rand.NewPCG(run.seed, uint64(writer)+1))
	var conn *pgx.Conn
	for index := writer; index < totalCount; index += outboxWriterCount {
		for int64(index) >= run.indexLimit.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if conn == nil || conn.IsClosed() {
			testbed.WaitUntil(run.t, func() (err error) {
				conn, err = pgx.Connect(ctx, run.databaseURL)
				return err
			})
		}
		run.startedCount.Add(1)
		if writeTransaction(ctx, conn, index, random) != nil {
			_ = conn.Close(ctx)
		}
	}
	if conn != nil {
		_ = conn.Close(ctx)
	}
}

func writeTransaction(ctx context.Context, conn *pgx.Conn, index int, random *rand.Rand) error {
	key := getOutboxKey(index)
	var batch pgx.Batch
	batch.Queue("BEGIN")
	batch.Queue("INSERT INTO ledger VALUES ($1)", index)
	batch.Queue("INSERT INTO recapito_outbox (tenant, type, ordering_key, data) VALUES ($1, 'order.paid', $2, $3)",
		formatTenantName(key%tenantCount), fmt.Sprint("key-", key), formatOutboxData(index))
	if random.IntN(lateCommitInterval) == 0 {
		batch.Queue("SELECT pg_sleep($1)", lateCommitDelay.Seconds())
	}
	if isRolledBack(index) {
		batch.Queue("ROLLBACK")
	} else {
		batch.Queue("COMMIT")
	}
	return conn.SendBatch(ctx, &batch).Close()
}

// waitForProgress waits until startedCount transactions have started and more than arrivedCount rows have arrived,
// so that the next fault interrupts work.
func (run *outboxRun) waitForProgress(startedCount, arrivedCount int) {
	testbed.WaitUntil(run.t, func() error {
		if time.Now().After(run.resumeAt) {
			run.resumeNode()
		}
		if run.startedCount.Load() < int64(startedCount) || run.arrivals.countArrived() == arrivedCount {
			return fmt.Errorf("%d of %d transactions have started, and %d rows have arrived since the last fault",
				run.startedCount.Load(), startedCount, run.arrivals.countArrived()-arrivedCount)
		}
		return nil
	})
}

func killRedis(tr *testRun) string {
	tr.redis.Servers[0].Kill()
	time.Sleep(tr.pickDuration(200*time.Millisecond, time.Second))
	tr.redis.Servers[0].Restart()
	return "killed Redis"
}

func (run *outboxRun) killPostgres(*testRun) string {
	run.postgres.Kill()
	time.Sleep(run.pickDuration(200*time.Millisecond, time.Second))
	run.postgres.Restart()
	return "killed PostgreSQL"
}

// waitForDrain returns the number of rows and deliveries that remain once it is zero or stops changing for stuckTimeout.
func (run *outboxRun) waitForDrain(conn *pgx.Conn) (remainingCount int) {
	for previous, lastProgressAt := -1, time.Now(); previous != 0 && time.Since(lastProgressAt) < stuckTimeout; time.Sleep(200 * time.Millisecond) {
		if err := conn.QueryRow(context.Background(), "SELECT count(*) FROM recapito_outbox").Scan(&remainingCount); err != nil {
			run.t.Fatalf("count the outbox's rows: %v", err)
		}
		status := run.nodes[0].WaitForValue("/v1/status", "durability.mode", "standalone")
		if remainingCount += status.Int("pending") + status.Int("dead") + status.Int("invalid_messages"); remainingCount != previous {
			previous, lastProgressAt = remainingCount, time.Now()
		}
	}
	return remainingCount
}
