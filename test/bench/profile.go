package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const profileSeconds = 5

// startProfile records a CPU profile of profileSeconds if -profile is set. The channel closes when it is done.
func (b *bench) startProfile(s *service) <-chan struct{} {
	done := make(chan struct{})
	if b.profileDir == "" {
		close(done)
		return done
	}
	profiler := testbed.NewClient(b, "http://"+s.pprofAddr, "")
	b.must(os.MkdirAll(b.profileDir, 0o750))
	b.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		response, err := sendRequest(profiler, http.MethodGet, fmt.Sprint("/debug/pprof/profile?seconds=", profileSeconds), nil)
		if err == nil {
			err = os.WriteFile(filepath.Join(b.profileDir, b.scenario+".pprof"), response.Body, 0o600)
		}
		if err != nil {
			log.Printf("record the CPU profile: %v", err)
		}
	}()
	return done
}

// profileWork repeats runWork for the duration of a profile. Those runs are not measured, since profiling slows them.
func (b *bench) profileWork(s *service, runWork func()) {
	for done := b.startProfile(s); ; runWork() {
		select {
		case <-done:
			return
		default:
		}
	}
}

// countCommands returns a function that logs what Redis has run since this call, if -commandstats is set.
func (b *bench) countCommands(s *service) (logCommands func(deliveries int)) {
	if !b.commandStats {
		return func(int) {}
	}
	b.must(s.redis.ConfigResetStat(context.Background()).Err())
	return func(deliveries int) {
		info, err := s.redis.Info(context.Background(), "commandstats").Result()
		b.must(err)
		calls, micros := map[string]float64{}, map[string]float64{}
		for line := range strings.Lines(info) {
			name, fields, _ := strings.Cut(strings.TrimPrefix(line, "cmdstat_"), ":")
			var count, usec float64
			if _, err := fmt.Sscanf(fields, "calls=%f,usec=%f", &count, &usec); err == nil {
				calls[name], micros[name] = count, usec
			}
		}
		table := tabwriter.NewWriter(os.Stderr, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintln(table, "command\tcalls\tµs/call\tcalls/delivery\tµs/delivery\t")
		for _, name := range slices.SortedFunc(maps.Keys(calls), func(x, y string) int { return cmp.Compare(micros[y], micros[x]) }) {
			fmt.Fprintf(table, "%s\t%.0f\t%.1f\t%.3f\t%.2f\t\n",
				name, calls[name], micros[name]/calls[name], calls[name]/float64(deliveries), micros[name]/float64(deliveries))
		}
		b.must(table.Flush())
	}
}
