package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// commandTimeout bounds one run of a command.
const commandTimeout = 3 * time.Minute

// benchPublishFile measures ingestion only: each event gets one delivery to a paused subscription.
func benchPublishFile(b *bench) {
	l := load{events: b.scaleCount(200_000), payloads: b.newOrderCorpus(kb)}
	file := b.writeEvents(l)
	var rates, peaks []float64
	for range b.rounds {
		testbed.Run(func(testbed.T) {
			s := b.startService(nil)
			b.pauseSubscriptions(s, b.createSubscriptions(s.Client, b.startReceiver(endpointConfig{}), "hook", defaultTenant))
			start := time.Now()
			peaks = append(peaks, b.runCommand(s, "publish", "--file", file))
			rates = append(rates, float64(l.events)/time.Since(start).Seconds())
			s.waitForStatus("pending", l.events)
		})
	}
	workload := fmt.Sprintf("`publish --file` with %s events of 1 KB", formatNumber(l.events))
	b.addRow(workload, median(rates), formatRate, atLeast(25_000), "each with a delivery to a paused subscription")
	b.addRow(workload+": memory", percentile(peaks, 100), formatMB, lessThan(100e6), "peak resident size")
}

func (b *bench) writeEvents(l load) (path string) {
	file, err := os.Create(filepath.Join(b.TempDir(), "events.jsonl"))
	b.must(err)
	lines := bufio.NewWriterSize(file, 1<<20)
	for i := range l.events {
		_, _ = lines.Write(append(l.appendEvent(lines.AvailableBuffer(), i), '\n')) // Flush returns the error.
	}
	b.must(lines.Flush())
	b.must(file.Sync())
	b.must(file.Close())
	return file.Name()
}

// runCommand runs recapito with the service's data directory and the default tenant, and returns its peak resident size.
// The size is sampled, because the ru_maxrss that Linux reports at exit includes the parent's.
func (b *bench) runCommand(s *service, args ...string) (peak float64) {
	var stderr bytes.Buffer
	cmd := testbed.NewCommand(b, args...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "RECAPITO_DATA_DIR="+s.DataDir, "RECAPITO_TENANT="+defaultTenant), &stderr
	command, err := child.Start(cmd, syscall.SIGKILL)
	b.must(err)
	defer time.AfterFunc(commandTimeout, command.Kill).Stop()
	for samples := time.Tick(10 * time.Millisecond); !command.Exited(); {
		select {
		case <-command.Done():
		case <-samples:
			memory, _ := readResidentMemory(command.PID()) // The process may have just exited.
			peak = max(peak, memory.peak)
		}
	}
	if err := command.Wait(); err != nil {
		b.must(fmt.Errorf("recapito %q: %w: %.1000s", args, err, &stderr))
	}
	return peak
}
