package server

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestRenewedCertificateIsReloaded(t *testing.T) {
	t.Parallel()
	old, renewed := testbed.NewCertificate(t), testbed.NewCertificate(t)
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		reloader := &certificateReloader{certFile: old.CertFile, keyFile: old.KeyFile, logger: zerolog.New(&log)}
		requireNoError := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		expectCertificate := func(expected *testbed.Certificate, when string) {
			t.Helper()
			got, err := reloader.getCertificate(nil)
			if requireNoError(err); !got.Leaf.Equal(expected.Pair.Leaf) {
				t.Fatalf("the wrong certificate is served %s", when)
			}
		}
		requireNoError(reloader.load())

		requireNoError(os.Rename(renewed.CertFile, old.CertFile))
		time.Sleep(61 * time.Second)
		expectCertificate(old, "while only one file is renewed")
		expectCertificate(old, "at the next handshake")
		if count := strings.Count(log.String(), "keeping the current certificate"); count != 1 {
			t.Errorf("the mismatch was logged %d times, expected once", count)
		}

		requireNoError(os.Rename(renewed.KeyFile, old.KeyFile))
		expectCertificate(old, "within a minute of the last reload")
		time.Sleep(61 * time.Second)
		expectCertificate(renewed, "a minute after the renewal")
	})
}
