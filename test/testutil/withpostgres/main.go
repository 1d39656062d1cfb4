// Command withpostgres runs a command with a temporary PostgreSQL server in $RECAPITO_TEST_POSTGRES_URL.
//
//	go run ./test/testutil/withpostgres go test ./store
package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/recapito/recapito/test/testutil/archivetest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: withpostgres PROGRAM [ARGUMENT...]")
	}
	testbed.Run(func(t testbed.T) {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		server := pgtest.Start(t, "fsync=off", "max_connections=300") // every node of the parallel tests has its own pool
		cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
		cmd.Env = append(os.Environ(), archivetest.PostgresVariable+"="+server.URL)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", os.Args[1], err)
		}
	})
}
