// Package command defines the root command and the commands that run the service or open its storage.
// The commands that call the REST API are in package cli.
package command

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/cli"
	"github.com/recapito/recapito/internal/version"
)

// The headings under which --help lists commands.
const (
	serverGroup = "server"
	clientGroup = "client"
)

// NewRoot returns the recapito command with all its subcommands.
func NewRoot() *cobra.Command {
	cobra.EnableTraverseRunHooks = true
	root := &cobra.Command{
		Use:   "recapito",
		Short: "Deliver signed webhooks, durably",
		Long: "Recapito delivers signed webhooks, and retries until they are delivered.\n\n" +
			"Every flag is also an environment variable: --redis-url is RECAPITO_REDIS_URL.",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) },
	}
	root.SetVersionTemplate("recapito {{.Version}}\n")
	root.SetFlagErrorFunc(cli.NewUsageError)
	cli.MakeGroup(root)
	root.AddGroup(&cobra.Group{ID: serverGroup, Title: "Run the service:"}, &cobra.Group{ID: clientGroup, Title: "Use the service:"})
	root.AddCommand(newVersionCommand())
	addGroup(root, serverGroup, newServeCommand(), newDemoCommand(), newKeygenCommand(), newOutboxCommand(),
		newExportCommand(), newImportCommand(), newCheckCommand(), newReencryptCommand())
	addGroup(root, clientGroup, cli.Commands()...)
	return root
}

func addGroup(root *cobra.Command, group string, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.GroupID = group
		root.AddCommand(cmd)
	}
}

// applyEnvironment sets each flag that is not on the command line from its environment variable, if that is non-empty.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := formatVariableName(flag.Name)
		value := strings.TrimSpace(os.Getenv(name))
		if err != nil || value == "" || flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if setErr := flags.Set(flag.Name, value); setErr != nil {
			err = fmt.Errorf("%s: %w", name, setErr)
		}
	})
	return err
}

func formatVariableName(flag string) string {
	return "RECAPITO_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
