package redisconn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestPipelinesUseTheMainPoolWithLargeBuffers(t *testing.T) {
	t.Parallel()
	sentinel, cluster := redistest.StartSentinel(t, 0), redistest.StartCluster(t, 1, 0)
	for mode, url := range map[string]string{"standalone": sentinel.Servers[0].URL, "sentinel": sentinel.URL, "cluster": cluster.URL} {
		conn, err := Open(t.Context(), Config{URL: url, Mode: mode})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		primary, err := conn.FindPrimary(t.Context(), "p")
		if err != nil {
			t.Fatal(err)
		}
		pipe := primary.client.Pipeline()
		pipe.Ping(t.Context())
		if _, err := pipe.Exec(t.Context()); err != nil {
			t.Fatal(err)
		}
		if primary.client.PoolStats().PipelineStats != nil {
			t.Errorf("%s: the client has a second pool", mode)
		}
		if o := primary.client.Options(); o.ReadBufferSize != redis.DefaultPipelineBufferSize || o.WriteBufferSize != redis.DefaultPipelineBufferSize {
			t.Errorf("%s: buffers of %d and %d bytes; expected %d", mode, o.ReadBufferSize, o.WriteBufferSize, redis.DefaultPipelineBufferSize)
		}
	}
}

func newUnconnectedConn(url, mode string) (*Conn, error) {
	conn := &Conn{config: Config{URL: url, Mode: mode}}
	return conn, conn.createClient()
}

func TestURLErrorsOmitThePassword(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"standalone", "sentinel", "cluster"} {
		for _, url := range []string{
			"redis://:hunter@host:port", "redis://:hunter/x@host", "redis://:hunter#x@host", "redis://:%hunter@host",
			"redis://:777/hunter@host", "redis://:777#hunter@host", "redis://:777?hunter@host", "redis://:777?hunter=x@host",
			"redis://:x@hunter/x@host", "unix://:777/hunter@/redis.sock", "redis://host?password=x&hunter",
		} {
			_, err := newUnconnectedConn(url, mode)
			if text := fmt.Sprint(err); !strings.Contains(text, "percent-encode") || strings.Contains(text, "hunter") || strings.Contains(text, "777") {
				t.Errorf("%s as %s: %s", url, mode, text)
			}
		}
	}
	if _, err := newUnconnectedConn("redis://:hunter@host?colour=red", "standalone"); !strings.Contains(fmt.Sprint(err), "unexpected option: colour") {
		t.Errorf("got %v; expected an error that names the option", err)
	}
	for _, url := range []string{"redis://:a%2Fb@c@host/1", "unix:///run/redis@main/redis.sock", "redis://host?client_name=a@b"} {
		conn, err := newUnconnectedConn(url, "standalone")
		if err != nil {
			t.Fatalf("%s: %v", url, err)
		}
		conn.client.Close()
	}
}

func TestHashSlotMatchesTheClusterSpecification(t *testing.T) {
	t.Parallel()
	if slot := HashSlot("123456789"); slot != 0x31C3 {
		t.Errorf("got slot %#x; expected 0x31C3", slot)
	}
}
