package command

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/audit"
)

func newReencryptCommand() *cobra.Command {
	var flags storageFlags
	cmd := &cobra.Command{
		Use:   "reencrypt",
		Short: "Re-encrypt stored secrets with a new encryption key",
		Long: "Encrypt every stored secret with the first key of --encryption-key, so that the other keys can be removed.\n\n" +
			"First configure every running node with the same key list. The command is idempotent, and safe while nodes are running.",
		Example: `  RECAPITO_ENCRYPTION_KEY="$NEW,$OLD" recapito reencrypt`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, release, err := flags.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer release()
			line := newProgressLine()
			defer line.clear()

			var count int
			err = runAuditedCommand(cmd.Context(), target, newCommandEntry("store.reencrypted", audit.Details{}), func() (err error) {
				count, err = target.Reencrypt(cmd.Context(), func(done int) { line.update(fmt.Sprint("Re-encrypting: ", done)) })
				return err
			})
			if err != nil {
				return fmt.Errorf("%w\nKeep the old keys, and run this again", err)
			}
			line.finish("Re-encrypted " + english.Plural(count, "subscription", "") + ". Only earlier exports still need the old keys.")
			return nil
		},
	}
	flags.register(cmd.Flags())
	return cmd
}
