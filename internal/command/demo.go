package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/demo"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/server"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Show a signed delivery, a retry, a dead letter and its redrive",
		Long: "Run the real service in a temporary directory, with a local receiver, and print each step.\n" +
			"The exit status is 0 only if every step succeeded.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), cmd.OutOrStdout()) },
	}
}

func runDemo(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "recapito-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config, err := newDemoConfig(dir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()

	// The server and the demo share ctx: when either returns, the other is cancelled.
	listening, serveErr := make(chan string, 1), make(chan error, 1)
	config.OnListen = func(url string) { listening <- url }
	go func() {
		defer stop()
		serveErr <- server.Run(ctx, config)
	}()
	select {
	case err := <-serveErr:
		return err
	case url := <-listening:
		fmt.Fprintf(out, "Recapito is running at %s, on a private Redis in %s.\n", url, dir)
		err := demo.Run(ctx, client.Config{URL: url, APIKey: config.RootKey}, out)
		stop()
		return errors.Join(err, <-serveErr)
	}
}

func newDemoConfig(dir string) (config server.Config, err error) {
	config = server.DefaultConfig()
	config.Listen, config.RootKey = "127.0.0.1:0", newRootKey()
	config.Egress.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	if config.Logger, err = (&logFlags{level: "error", format: "console"}).newLogger(); err != nil {
		return config, err
	}
	config.Storage.DataDir, config.Storage.Logger = datadir.Dir(dir), config.Logger
	config.Storage.Keyring, err = keyring.Parse(keyring.Generate())
	return config, err
}
