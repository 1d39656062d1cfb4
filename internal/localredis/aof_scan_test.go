package localredis

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// FuzzScanAOF checks that no tail makes the scan discard a complete command, and that a prefix of a command is not damage.
func FuzzScanAOF(f *testing.F) {
	f.Add([]byte("a\r\n$1"), []byte("*1\r\n$9223372036854775807\r\n"), uint16(20))
	f.Add([]byte{}, []byte("\x00\x00"), uint16(1))
	path := filepath.Join(f.TempDir(), "incr.aof")
	f.Fuzz(func(t *testing.T, value, tail []byte, length uint16) {
		command := fmt.Appendf(nil, "*2\r\n$3\r\nDEL\r\n$%d\r\n%s\r\n", len(value), value)
		scanWithTail := func(tail []byte) aofScan {
			if err := os.WriteFile(path, append(bytes.Clone(command), tail...), 0o600); err != nil {
				t.Fatal(err)
			}
			scan, err := scanAOF(path)
			if err != nil || scan.validEnd < int64(len(command)) || scan.validEnd > scan.dataEnd {
				t.Fatalf("with the tail %q: got %+v and the error %v, expected validEnd from %d", tail, scan, err, len(command))
			}
			return scan
		}
		scanWithTail(tail)
		if scan := scanWithTail(command[:int(length)%len(command)]); scan.isDamaged && !bytes.Contains(value, []byte("EXEC")) {
			t.Errorf("a truncated command is reported as damage: %+v", scan)
		}
	})
}
