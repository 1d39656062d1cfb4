package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestImportAcceptsBOMUTF16AndGzip(t *testing.T) {
	t.Parallel()
	source, receiver := testbed.Start(t), testbed.NewReceiver(t)
	source.Post(source.Subscribe("acme", receiver.URL, nil).Path+"/pause", nil).ExpectStatus(200)
	id := source.Publish("acme", "order.paid", `"Zoë"`)
	file := filepath.Join(t.TempDir(), "backup.jsonl")
	mustRunCommand(t, source, "export", file)

	plain, readErr := os.ReadFile(file)
	utf16, encodeErr := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, zipErr := zipper.Write(plain)
	if err := errors.Join(readErr, encodeErr, zipErr, zipper.Close()); err != nil {
		t.Fatal(err)
	}
	save := func(content []byte) string {
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}

	for encoding, content := range map[string][]byte{"a byte-order mark": append([]byte("\ufeff"), plain...), "UTF-16": utf16, "gzip": zipped.Bytes()} {
		target := testbed.Start(t)
		mustRunCommand(t, target, "import", save(content))
		if data := target.Get(acme + "/events/" + id).ExpectStatus(200).Text("data"); data != "Zoë" {
			t.Errorf("with %s the data is %q", encoding, data)
		}
	}
	if output, err := runCommand(t, source, "import", save([]byte("[]"))); err == nil || !strings.HasSuffix(output, "this is not a Recapito export\n") {
		t.Errorf("importing a file that is not an export: %v, %s", err, output)
	}
}
