package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/server"
	"github.com/recapito/recapito/internal/version"
)

func newServeCommand() *cobra.Command {
	flags := serveFlags{Config: server.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service",
		Long: "Run the API, the console and the dispatcher.\n\n" +
			"With no flags this runs a private, durable Redis in the data directory and generates its keys there.\n" +
			"Every flag is also an environment variable: --redis-url is RECAPITO_REDIS_URL.",
		Example: `  # Local development, with receivers on localhost
  recapito serve --allow-networks 127.0.0.0/8,::1

  # One of several nodes on an external Redis
  recapito keygen --dir keys
  recapito serve --listen :8470 --redis-url redis://redis.internal:6379 \
    --api-key-file keys/api-key --encryption-key-file keys/encryption-key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := flags.resolve()
			if err != nil {
				return err
			}
			config.OnListen = func(url string) { flags.reportListening(&config, url) }
			log.SetOutput(io.Discard) // net/http writes an endpoint's unsolicited response bytes to the standard logger.
			go server.PaceGC(cmd.Context())
			if err := server.Run(cmd.Context(), config); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

// reportListening logs the service's URL and key file. With a private Redis, it also writes the URL file for local client commands.
func (f *serveFlags) reportListening(config *server.Config, url string) {
	logger := config.Logger
	publicURL := cmp.Or(config.PublicURL, url)
	line := logger.Info().Str("url", url).Str("console", publicURL+"/console").Str("version", version.String())
	if f.apiKey.file != "" {
		line.Str("api_key_file", f.apiKey.file)
	}
	if dir := config.Storage.DataDir; f.storage.isPrivate() {
		line.Str("data_dir", string(dir))
		if config.TLSCert != "" {
			url = publicURL // The certificate is issued for the public host name.
		}
		if err := atomicfile.WriteLine(dir.URLFile(), url); err != nil {
			logger.Warn().Err(err).Msg("cannot write the URL file; client commands will need --url")
		}
	}
	if networks := config.Egress.AllowNetworks; len(networks) > 0 {
		line.Str("allowed_networks", strings.Trim(fmt.Sprint(networks), "[]"))
	}
	if err := f.storage.recordRedisInUse(); err != nil {
		logger.Warn().Err(err).Msg("cannot record in the data directory which Redis is in use; pass export the same Redis flags")
	}
	line.Msg("listening")
}
