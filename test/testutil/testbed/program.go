package testbed

import (
	"log"
	"os"
	"sync"
	"sync/atomic"
)

// Run provides a T outside go test. The cleanups that body registers run when it returns.
// Fatalf, from any goroutine, runs all cleanups and exits with status 1. Calls may be nested, but not concurrent.
func Run(body func(t T)) {
	sharedT.mu.Lock()
	outerDepth := len(sharedT.cleanups)
	sharedT.mu.Unlock()
	defer sharedT.runCleanupsTo(outerDepth)
	body(&sharedT)
}

// sharedT is shared by nested calls of Run, so that a failure in an inner call also runs the outer cleanups.
var sharedT standaloneT

type standaloneT struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (*standaloneT) Helper() {}

func (*standaloneT) Logf(format string, args ...any) { log.Printf(format, args...) }

func (p *standaloneT) Failed() bool { return p.failed.Load() }

func (p *standaloneT) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.failed.Store(true)
	p.runCleanupsTo(0)
	os.Exit(1)
}

func (p *standaloneT) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *standaloneT) TempDir() string {
	dir, err := os.MkdirTemp("", "recapito-")
	if err != nil {
		p.Fatalf("create a temporary directory: %v", err)
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (p *standaloneT) runCleanupsTo(depth int) {
	for {
		p.mu.Lock()
		last := len(p.cleanups) - 1
		if last < depth {
			p.mu.Unlock()
			return
		}
		cleanup := p.cleanups[last]
		p.cleanups = p.cleanups[:last]
		p.mu.Unlock()
		cleanup()
	}
}
