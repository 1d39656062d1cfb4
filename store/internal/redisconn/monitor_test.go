package redisconn

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store/internal/script"
	"github.com/recapito/recapito/test/testutil/redistest"
)

var incrementScript = &script.Script{Name: "increment", WaitsForReplicas: true, Source: func() (string, string) {
	const source = "return {redis.call('INCR', KEYS[1])}"
	return source, redis.NewScript(source).Hash()
}}

func openConn(t *testing.T, config Config) *Conn {
	t.Helper()
	conn, err := Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func mustDo(t *testing.T, server *redistest.Server, args ...any) {
	t.Helper()
	if err := server.Client().Do(t.Context(), args...).Err(); err != nil {
		t.Fatalf("%v: %v", args, err)
	}
}

// writeOnce makes one acknowledged write, without retries.
func writeOnce(t *testing.T, conn *Conn) error {
	call := &Call{Key: "counter", Script: incrementScript}
	conn.RunOnce(t.Context(), []*Call{call})
	return call.Err
}

func waitForWrite(t *testing.T, conn *Conn) {
	t.Helper()
	redistest.WaitUntil(t, func() error { return writeOnce(t, conn) })
}

// checkNotDurable returns nil if err is the rejection that names setting.
func checkNotDurable(err error, setting string) error {
	if appErr, ok := errors.AsType[*apperr.Error](err); !ok || appErr.Code != CodeNotDurable || !strings.Contains(appErr.Detail, setting) {
		return fmt.Errorf("got %w; expected %s with %q", err, CodeNotDurable, setting)
	}
	return nil
}

func TestNewConnectionIsInspectedBeforeItsFirstWriteIsAcknowledged(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	conn := openConn(t, Config{URL: server.URL, Mode: server.Mode})
	conn.stopMonitor()
	mustDo(t, server, "CONFIG", "SET", "appendfsync", "no")
	mustDo(t, server, "CLIENT", "KILL", "TYPE", "normal")
	redistest.WaitUntil(t, func() error {
		err := writeOnce(t, conn)
		if err == nil {
			t.Fatal("a write was acknowledged")
		}
		return checkNotDurable(err, "appendfsync always")
	})
}

func TestChangedSettingsRejectWritesUntilTheyAreRestored(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1, 0)
	conn := openConn(t, Config{URL: cluster.URL, Mode: cluster.Mode, AllowLossy: true})
	mustDo(t, cluster.Servers[0], "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	redistest.WaitUntil(t, func() error { return checkNotDurable(writeOnce(t, conn), "maxmemory-policy noeviction") })
	mustDo(t, cluster.Servers[0], "CONFIG", "SET", "maxmemory-policy", "noeviction")
	waitForWrite(t, conn)
}

func TestPromotedReplicaWithoutAOFRejectsWrites(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	primary, replica := group.Servers[0], group.Servers[1]
	mustDo(t, replica, "CONFIG", "SET", "appendonly", "no")
	conn := openConn(t, Config{URL: group.URL, Mode: group.Mode})
	waitForWrite(t, conn)

	primary.Kill()
	redistest.WaitUntil(t, func() error {
		err := writeOnce(t, conn)
		if err == nil {
			t.Fatal("a write was acknowledged")
		}
		return checkNotDurable(err, "appendonly yes")
	})
	if fsync := conn.Durability().Fsync; fsync != "off" {
		t.Errorf("Fsync is %q; expected off", fsync)
	}
	mustDo(t, replica, "CONFIG", "SET", "appendonly", "yes")
	waitForWrite(t, conn) // although the new primary has no replica
}

func TestMissingMaxMemoryRequiresABudget(t *testing.T) {
	t.Parallel()
	settings := serverSettings{info: Info{"redis_version": "7.4.0", "aof_enabled": "0"}}
	conn := &Conn{config: Config{Mode: "standalone", AssumeDurable: true}}
	if err := conn.validateServer(settings); !strings.Contains(fmt.Sprint(err), "Config.MemoryBudget") {
		t.Errorf("got %v; expected an error that names Config.MemoryBudget", err)
	}
	conn.config.HasMemoryBudget = true
	if err := conn.validateServer(settings); err != nil {
		t.Error(err)
	}
}
