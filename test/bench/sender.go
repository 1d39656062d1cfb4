package main

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// sender is the system under test: the service or the relay.
type sender struct {
	testbed.Client
	processes []process
	// waitForBackgroundWork, if set, returns when the work that a load caused ended. That time counts towards its rate.
	waitForBackgroundWork func() time.Time
}

type process struct {
	name string
	pid  int
}

// service is `recapito serve` with a Redis of its own.
type service struct {
	*testbed.Node
	redis     *redis.Client
	redisPID  int
	pprofAddr string
}

// startService runs `recapito serve` with default settings, these flags, and deliveries to loopback allowed.
func (b *bench) startService(env []string, flags ...string) *service {
	return b.startServiceBinary(testbed.BuildBinary(b), env, flags...)
}

// startServiceWithoutArchive is for scenarios that measure trimming, or what Redis holds.
func (b *bench) startServiceWithoutArchive(flags ...string) *service {
	return b.startService(nil, append(flags, "--archive-url", testbed.ArchiveOff)...)
}

func (b *bench) startServiceBinary(binary string, env []string, flags ...string) *service {
	s := &service{}
	b.startNode(s, testbed.Options{Binary: binary, Private: true, Env: env, Args: flags})
	socket := filepath.Join(datadir.Dir(s.DataDir).RedisDir(), "redis.sock")
	s.redis = redis.NewClient(&redis.Options{Network: "unix", Addr: socket, ReadTimeout: redistest.WaitTimeout})
	b.Cleanup(func() { _ = s.redis.Close() })
	s.redisPID = b.readRedisInfo(s, "Server", "process_id")
	return s
}

func (b *bench) startNode(s *service, options testbed.Options) {
	if b.profileDir != "" {
		s.pprofAddr = b.reserveAddress()
		options.Args = append(options.Args, "--pprof-listen", s.pprofAddr)
	}
	s.Node = testbed.StartWith(b, options)
	raiseIdleConnLimit(s.Client)
}

func (s *service) asSender() sender {
	return sender{Client: s.Client, processes: []process{{"service", s.PID()}, {"Redis", s.redisPID}}}
}

// waitForStatus waits until a field of /v1/status, such as pending or dead, equals count.
func (s *service) waitForStatus(field string, count int) {
	s.WaitForValue("/v1/status", field, strconv.Itoa(count))
}

func (b *bench) waitForReady(node *testbed.Node) {
	testbed.WaitUntil(b, func() error {
		_, err := sendRequest(node.Client, http.MethodGet, "/readyz", nil)
		return err
	})
}

func (b *bench) startRelay(env []string) sender {
	program, address := filepath.Join(b.TempDir(), "relay"), b.reserveAddress()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./test/bench/relay")
	build.Dir, build.Stderr = testbed.FindModuleRoot(b), os.Stderr
	b.must(build.Run())

	cmd := exec.Command(program, "-listen", address)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	relay, err := child.Start(cmd, syscall.SIGKILL)
	b.must(err)
	b.Cleanup(relay.Kill)

	// The relay ignores the key. It is sent so that both systems receive identical requests.
	client := testbed.NewClient(b, "http://"+address, testbed.RootKey)
	raiseIdleConnLimit(client)
	testbed.WaitUntil(b, func() error {
		_, err := client.TryRequest(http.MethodGet, "/", nil)
		return err
	})
	return sender{Client: client, processes: []process{{"relay", relay.PID()}}}
}

// raiseIdleConnLimit prevents a fixed-rate load from reconnecting after each burst.
func raiseIdleConnLimit(client testbed.Client) {
	client.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = 4096
}

func (b *bench) reserveAddress() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(redistest.ReservePort(b)))
}
