package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/recapito/recapito/internal/localredis"
)

// readCPUSeconds returns the CPU time of a process and its exited children: Redis forks to rewrite the AOF.
func (b *bench) readCPUSeconds(pid int) float64 {
	process, err := procfs.NewProc(pid)
	b.must(err)
	stat, err := process.Stat()
	b.must(err)
	stat.UTime += uint(stat.CUTime)
	stat.STime += uint(stat.CSTime)
	return stat.CPUTime()
}

// residentMemory is a process' resident size in bytes.
type residentMemory struct{ current, peak, fileBacked float64 }

func readResidentMemory(pid int) (residentMemory, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return residentMemory{}, err
	}
	status, err := process.NewStatus()
	return residentMemory{float64(status.VmRSS), float64(status.VmHWM), float64(status.RssFile)}, err
}

func (b *bench) mustReadMemory(pid int) residentMemory {
	memory, err := readResidentMemory(pid)
	b.must(err)
	return memory
}

// describeMachine omits any detail that it cannot read.
func describeMachine() string {
	hardware := fmt.Sprintf("%d cores", runtime.NumCPU())
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			hardware += " of " + cpus[0].ModelName
		}
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			hardware += fmt.Sprintf(" and %.0f GiB", float64(*memory.MemTotalBytes)/(1<<30))
		}
	}
	redisServer, _ := localredis.FindProgram()
	redisVersion, _, _ := strings.Cut(readCommandOutput(redisServer, "--version"), " sha=")
	return fmt.Sprintf("%s, shared by load generator, receiver, service and Redis (private, `appendfsync always`).\nRecapito %s, %s %s/%s, %s.",
		hardware, readCommandOutput("git", "describe", "--always", "--dirty"), runtime.Version(), runtime.GOOS, runtime.GOARCH, redisVersion)
}

func readCommandOutput(program string, args ...string) string {
	output, _ := exec.Command(program, args...).Output()
	return strings.TrimSpace(string(output))
}
