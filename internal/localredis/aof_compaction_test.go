package localredis

import (
	"strings"
	"testing"
)

func TestCloseReplacesALongAOFWithASnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, client := startServer(t, dir)
	const valueSize = 1 << 20
	for range minCompactedBytes/valueSize + 1 {
		if err := client.Set(t.Context(), "key", strings.Repeat("x", valueSize), 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	setTestKey(t, client)
	server.Close()
	if size := sumFileSizes(server.getAOFPath(""), ""); size >= valueSize {
		t.Errorf("the append-only files have %d bytes; expected fewer than %d", size, valueSize)
	}
	_, client = startServer(t, dir)
	assertTestKeyExists(t, client)
}
