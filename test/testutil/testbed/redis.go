package testbed

import (
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
)

// Redis is a Redis deployment of any topology. For a server that the test starts itself, set only URL and Mode.
type Redis struct {
	URL, Mode string
	// Servers lists the servers that hold data.
	Servers []*redistest.Server

	archiveURL string // of its nodes, if $RECAPITO_TEST_ARCHIVE is set
}

// StartRedis starts the topology that $RECAPITO_TEST_REDIS_MODE names. The extra arguments go to each data server.
func StartRedis(t T, extraArgs ...string) *Redis {
	t.Helper()
	switch mode := os.Getenv("RECAPITO_TEST_REDIS_MODE"); mode {
	case "", "standalone":
		server := redistest.Start(t, extraArgs...)
		return &Redis{URL: server.URL, Mode: server.Mode, Servers: []*redistest.Server{server}}
	case "sentinel":
		group := redistest.StartSentinel(t, 0, extraArgs...)
		return &Redis{URL: group.URL, Mode: group.Mode, Servers: group.Servers}
	case "cluster":
		cluster := redistest.StartCluster(t, 3, 0, extraArgs...)
		return &Redis{URL: cluster.URL, Mode: cluster.Mode, Servers: cluster.Servers}
	default:
		t.Fatalf("RECAPITO_TEST_REDIS_MODE is %q; expected standalone, sentinel or cluster", mode)
		return nil
	}
}

// Clients returns a client of each data server.
func (r *Redis) Clients() []*redis.Client {
	clients := make([]*redis.Client, len(r.Servers))
	for i, server := range r.Servers {
		clients[i] = server.Client()
	}
	return clients
}

// Kill sends SIGKILL to every data server.
func (r *Redis) Kill() {
	for _, server := range r.Servers {
		server.Kill()
	}
}

// Restart restarts every data server with its data.
func (r *Redis) Restart() {
	for _, server := range r.Servers {
		server.Restart()
	}
}

// RestartEmpty restarts every data server without its data.
func (r *Redis) RestartEmpty() {
	r.Kill()
	for _, server := range r.Servers {
		server.RestartEmpty()
	}
}
