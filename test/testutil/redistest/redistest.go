// Package redistest starts real Redis servers on loopback: standalone, under Sentinel, or as a Cluster.
//
// It runs redis-server or valkey-server from PATH, or the program that $RECAPITO_TEST_REDIS_SERVER names.
package redistest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// T is the subset of testing.TB that is needed here, so that programs can start servers too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// WaitTimeout bounds every wait. It can be long because only a failing test reaches it.
const WaitTimeout = time.Minute

// WaitUntil polls check until it returns nil, and fails with its last error after WaitTimeout.
func WaitUntil(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for interval := time.Millisecond; ; interval = min(2*interval, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v: %v", WaitTimeout, err)
		}
		time.Sleep(interval)
	}
}

// ReservePort returns a loopback TCP port that is reserved for the caller until cleanup, even while nothing listens on it.
//
// The port is below the ephemeral range. This process binds the UDP port of the same number as a lock
// against other test processes; the kernel releases it when the process exits.
func ReservePort(t T) int {
	t.Helper()
	var err error
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", formatLoopbackAddr(port)); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", formatLoopbackAddr(port)); err != nil {
			_ = lock.Close()
			continue
		}
		_ = probe.Close()
		t.Cleanup(func() { _ = lock.Close() })
		return port
	}
	t.Fatalf("find a free port: %v", err)
	return 0
}

func formatLoopbackAddr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
