package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/cli"
	"github.com/recapito/recapito/internal/source/outbox"
)

func newOutboxCommand() *cobra.Command {
	const example = `  recapito outbox schema | psql "$DATABASE_URL"`
	var table string
	schema := &cobra.Command{
		Use:     "schema",
		Short:   "Print the SQL that creates the outbox table",
		Example: example + "\n  recapito outbox schema --table billing.outbox",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ddl, err := outbox.FormatSchema(table)
			if err != nil {
				return fmt.Errorf("--%w", err)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), ddl)
			return err
		},
	}
	schema.Flags().StringVar(&table, "table", outbox.DefaultTable, "`name` of the table, optionally with its schema")
	group := &cobra.Command{Use: "outbox", Short: "Set up a PostgreSQL outbox for serve --source", Example: example}
	group.AddCommand(schema)
	cli.MakeGroup(group)
	return group
}
