package textfile_test

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/recapito/recapito/internal/textfile"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestLoadKeyPairWithByteOrderMarks(t *testing.T) {
	t.Parallel()
	expected := testbed.NewCertificate(t)
	writeFile := func(path, text string, format encoding.Encoding) {
		encoded, err := format.NewEncoder().Bytes([]byte(text))
		if err != nil || os.WriteFile(path, encoded, 0o600) != nil {
			t.Fatalf("write %s: %v", path, err)
		}
	}
	writeFile(expected.CertFile, expected.CertPEM, unicode.UTF8BOM)
	writeFile(expected.KeyFile, expected.KeyPEM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	got, err := textfile.LoadKeyPair(expected.CertFile, expected.KeyFile)
	if err != nil || !bytes.Equal(got.Certificate[0], expected.Pair.Certificate[0]) {
		t.Errorf("got another certificate, or the error %v", err)
	}
}
