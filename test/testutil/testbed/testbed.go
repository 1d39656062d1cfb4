// Package testbed runs the real recapito binary on real Redis, for black-box tests, benchmarks and fault injection.
//
//	node := testbed.Start(t, "--retry-base", "10ms")
//	receiver := testbed.NewReceiver(t)
//	node.Subscribe("acme", receiver.URL, nil)
//	id := node.Publish("acme", "order.paid", `{"order":42}`)
//	request := receiver.WaitForRequests(1)[0]
//
// Environment variables select what is tested:
//
//	RECAPITO_TEST_ARCHIVE       sqlite or postgres: every node gets such an archive, with --archive-after 0s
//	RECAPITO_TEST_POSTGRES_URL  the server for those archives
//	RECAPITO_TEST_BINARY        a recapito binary, instead of one built from this checkout
//	RECAPITO_TEST_REDIS_MODE    standalone (the default), sentinel or cluster
//	RECAPITO_TEST_REDIS_SERVER  a redis-server or valkey-server program, instead of the one on PATH
package testbed

import (
	"os"
	"os/exec"
	"testing"

	"github.com/recapito/recapito/test/testutil/redistest"
)

// T is the subset of testing.TB that is needed here. Outside tests, Run supplies one.
type T = redistest.T

// WaitUntil polls check until it returns nil, and fails with its last error after redistest.WaitTimeout.
func WaitUntil(t T, check func() error) {
	t.Helper()
	redistest.WaitUntil(t, check)
}

// RequireProgram returns the path of a program. If it is missing the test is skipped, except in CI, where it fails.
func RequireProgram(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skipf("%s is not installed", program)
	}
	return path
}
