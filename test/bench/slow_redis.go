package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const fsyncDelay, roundTripDelay = 2 * time.Millisecond, time.Millisecond

//go:embed slowdisk/fdatasync.c
var slowDiskSource string

func benchSlowFsync(b *bench) {
	library := filepath.Join(b.TempDir(), "slowdisk.so")
	compile := exec.Command("cc", "-shared", "-fPIC", fmt.Sprint("-DDELAY_MICROSECONDS=", fsyncDelay.Microseconds()), "-o", library, "-x", "c", "-")
	compile.Stdin, compile.Stderr = strings.NewReader(slowDiskSource), os.Stderr
	b.must(compile.Run())

	slow := b.startService([]string{"LD_PRELOAD=" + library})
	b.compareWithDelay("added to each fsync", fsyncDelay, slow, b.startService(nil))
}

// benchSlowNetwork gives the reference a proxy too, so that only the delay differs.
func benchSlowNetwork(b *bench) {
	b.compareWithDelay("added to each round trip to Redis", roundTripDelay, b.startProxiedService(roundTripDelay), b.startProxiedService(0))
}

func (b *bench) compareWithDelay(description string, delay time.Duration, slow, fast *service) {
	if measured := b.measureFastestWrite(slow); measured < delay {
		b.Fatalf("a write to Redis took %v; expected at least %v", measured, delay)
	}
	subject, reference := b.newHealthyVariant("with the delay", slow, defaultTenant), b.newHealthyVariant("without", fast, defaultTenant)
	b.compareRates(fmt.Sprintf("%v %s, against none", delay, description), 0.8, slow, subject, reference)
}

func (b *bench) measureFastestWrite(s *service) time.Duration {
	durations := make([]time.Duration, 20)
	for i := range durations {
		start := time.Now()
		b.must(s.redis.Incr(context.Background(), "bench:writes").Err())
		durations[i] = time.Since(start)
	}
	return percentile(durations, 0)
}

// startProxiedService starts a service whose Redis receives every byte after delay.
func (b *bench) startProxiedService(delay time.Duration) *service {
	server := redistest.Start(b)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go proxyConnection(client, server.Addr, delay)
		}
	}()

	s := &service{redisPID: server.PID(), redis: redis.NewClient(&redis.Options{Addr: listener.Addr().String()})}
	b.Cleanup(func() { _ = s.redis.Close() })
	b.startNode(s, testbed.Options{Redis: &testbed.Redis{URL: "redis://" + listener.Addr().String(), Mode: server.Mode}})
	return s
}

func proxyConnection(client net.Conn, serverAddr string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", serverAddr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()

	type chunk struct {
		data  []byte
		dueAt time.Time
	}
	chunks := make(chan chunk, 1024) // reading continues during the delay, as on a long wire
	go func() {
		defer close(chunks)
		buffer := make([]byte, 256<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.dueAt))
		_, _ = server.Write(c.data) // after a failure the client times out and closes its connection
	}
}
