package main

import (
	"bytes"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// firstRelease is the commit that the targets relative to a baseline apply to.
const firstRelease = "fee285c98056a45eacbbc58c1919b71fc137535e"

// baselineBuild is recapito built from the commit that -baseline names.
type baselineBuild struct {
	commit string // abbreviated hash
	binary string
}

// buildBaseline extracts revision from the git history into a temporary directory, and builds it there.
func buildBaseline(t testbed.T, revision string) *baselineBuild {
	mustRun := func(dir, program string, args ...string) string {
		var stderr bytes.Buffer
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("-baseline %s: %s %s: %v\n%s", revision, program, args[0], err, &stderr)
		}
		return strings.TrimSpace(string(output))
	}
	root, sourceDir, outputDir := testbed.FindModuleRoot(t), t.TempDir(), t.TempDir()
	commit := mustRun(root, "git", "rev-parse", "--verify", "--short", "--end-of-options", revision+"^{commit}")
	log.Printf("building baseline %s", commit)
	archive, binary := filepath.Join(outputDir, "source.tar"), filepath.Join(outputDir, "recapito")
	mustRun(root, "git", "archive", "--output", archive, commit)
	mustRun(sourceDir, "tar", "-xf", archive)
	mustRun(sourceDir, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/recapito")
	return &baselineBuild{commit, binary}
}

// addBaselineRows reports medians of per-round ratios. Pairing by round cancels drift in the machine's speed.
func (b *bench) addBaselineRows(workload string, targets comparisonTargets, current, baseline result) {
	if !strings.HasPrefix(firstRelease, b.baseline.commit) {
		targets.baseline, targets.redisCPU = 0, 0
	}
	addRow := func(workload string, goal target, getValue func(iteration) float64, detail string) {
		ratios := make([]float64, len(current.iterations))
		for round := range ratios {
			ratios[round] = getValue(current.iterations[round]) / getValue(baseline.iterations[round])
		}
		b.addRow(workload+", against "+baseline.name, median(ratios), formatRatio, goal,
			fmt.Sprintf("rounds from %s to %s%s", formatRatio(slices.Min(ratios)), formatRatio(slices.Max(ratios)), detail))
	}
	addRow(workload, optionalTarget(atLeast, targets.baseline), func(i iteration) float64 { return i.rate }, fmt.Sprintf("; %v; %v", current, baseline))
	if targets.redisCPU > 0 {
		redisIndex := slices.IndexFunc(current.listProcesses(), func(p process) bool { return p.name == "Redis" })
		addRow(workload+": Redis' CPU for a delivery", atMost(targets.redisCPU), func(i iteration) float64 { return i.cpu[redisIndex] }, "")
	}
}
