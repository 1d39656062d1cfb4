package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	defaultTenant = "default"
	// interactiveRetries is low, so that an unreachable server is reported within about a second.
	interactiveRetries = 2
)

// A session is the API client and the printer of one command invocation.
type session struct {
	*printer
	cmd *cobra.Command

	config     client.Config
	dataDir    datadir.Dir
	api        *client.Client
	tenantName string
	tenant     client.Tenant
}

func addSessionFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("url", "", "the server's `URL` (default: the local server)")
	flags.String("api-key", "", "an API `key` (default: the key that the local server generated)")
	flags.String("api-key-file", "", "a `file` that contains the API key")
	flags.String("data-dir", string(datadir.Default()), "the local server's data `directory`, which contains its URL and key")
	flags.StringP("tenant", "t", defaultTenant, "the tenant's `name`")
	flags.Bool("json", false, "print the output as JSON")
	registerFlagCompletion(cmd, "tenant", completeTenants)
}

func newSession(cmd *cobra.Command) *session {
	s := &session{cmd: cmd}
	s.printer = newPrinter(s.getFlag("json") == "true")
	s.dataDir, s.tenantName = datadir.Dir(s.getFlag("data-dir")), s.getFlag("tenant")
	return s
}

func (s *session) getFlag(name string) string { return s.cmd.Flag(name).Value.String() }

// isFlagSet reports whether a flag was set on the command line or by its environment variable.
func (s *session) isFlagSet(name string) bool { return s.cmd.Flags().Changed(name) }

// initClient resolves the server's URL and the API key, and creates the client. It sends no request.
func (s *session) initClient() (err error) {
	address, key := strings.TrimRight(cmp.Or(s.getFlag("url"), s.dataDir.URL()), "/"), s.getFlag("api-key")
	if path := s.getFlag("api-key-file"); key == "" && path != "" {
		text, err := readText(s.cmd.Context(), path)
		if err != nil {
			return err
		}
		key = string(text)
	}
	if key == "" && isSameAddress(address, s.dataDir.URL()) { // never send the local key to another server
		key = s.dataDir.APIKey()
	}
	s.config = client.Config{URL: address, APIKey: key, Retries: interactiveRetries}
	if s.api, err = client.New(s.config); err != nil {
		return usageErrorf(s.cmd, "%v", err)
	}
	// Reject an empty name, as from an unset shell variable: keys create would issue a key for all tenants.
	if err := webhook.CheckTenantName("--tenant", s.tenantName); err != nil {
		return NewUsageError(s.cmd, err)
	}
	s.tenant = s.api.Tenant(s.tenantName)
	return nil
}

func isSameAddress(a, b string) bool {
	numeric := strings.NewReplacer("://localhost:", "://127.0.0.1:")
	return numeric.Replace(a) == numeric.Replace(b)
}

// newRetryingClient returns a client for long-running commands that must survive a restart or a failover. It logs each retry.
func (s *session) newRetryingClient(retries int) *client.Client {
	config := s.config
	config.Retries = retries
	config.OnRetry = func(err error, wait time.Duration) {
		s.logf("%v; retrying in %v", simplifyError(err), wait.Round(100*time.Millisecond))
	}
	api, _ := client.New(config) // initClient has validated the config
	return api
}

// formatTenantFlag returns the --tenant argument for a suggested command, or "" for the default tenant.
func (s *session) formatTenantFlag() string {
	if s.tenantName == defaultTenant {
		return ""
	}
	if strings.Contains(s.tenantName, "|") { // the only character of a tenant name that a shell interprets
		return " --tenant '" + s.tenantName + "'"
	}
	return " --tenant " + s.tenantName
}

// formatScope returns " in tenant NAME", or "" if the command applies to all tenants.
func (s *session) formatScope() string {
	isUnfilteredAudit := s.cmd.Name() == "audit" && !s.isFlagSet("tenant") && !s.isFlagSet("subscription")
	if isUnfilteredAudit || s.cmd.Flag("tenant").Hidden || s.cmd.Parent().Name() == "keys" || s.isFlagSet("all-tenants") && s.getFlag("all-tenants") == "true" {
		return ""
	}
	return " in tenant " + s.tenantName
}
