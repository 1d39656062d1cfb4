// Command recapito is the webhook delivery service and its command-line client.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/recapito/recapito/internal/cli"
	"github.com/recapito/recapito/internal/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // The first signal starts a graceful shutdown; a second one kills the process.
	if err := command.NewRoot().ExecuteContext(ctx); err != nil {
		os.Exit(cli.ReportError(err))
	}
}
