package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "recapito", version.String()) },
	}
}
