package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/store"
)

func newExportCommand() *cobra.Command {
	var (
		flags   storageFlags
		options store.ExportOptions
	)
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a backup",
		Long: "Write subscriptions, API keys, the catalog, pending deliveries, dead letters, idempotency records\n" +
			"and the audit log to FILE (or -) as JSON Lines.\n\n" +
			"It connects directly to Redis, takes the storage flags of serve, and is safe while the service is running.\n" +
			"Secrets stay encrypted: a restore needs the encryption key too.",
		Example: `  recapito export backup.jsonl
  recapito export --history - | gzip > backup.jsonl.gz`,
		Args: requireFileArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, release, err := flags.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer release()
			line := newProgressLine()
			defer line.clear()
			options.Progress = func(counts store.RecordCounts) { line.update("Exporting: " + formatRecordCounts(counts)) }

			recordCommandOrWarn(cmd.Context(), source, newCommandEntry("store.exported", audit.Details{"history": options.History}))
			var counts store.RecordCounts
			err = writeOutput(args[0], func(w io.Writer) (err error) {
				counts, err = source.Export(cmd.Context(), w, options)
				return err
			})
			if err != nil {
				return fmt.Errorf("the export is not complete: %w", err)
			}
			line.finish("Exported " + formatRecordCounts(counts) + ", from " + flags.describeStore() + "." + formatAuditCount(counts))
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.History, "history", false, "also write finished events and their deliveries")
	flags.register(cmd.Flags())
	return cmd
}

func requireFileArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one argument, a file name or -; see %s --help", cmd.CommandPath())
	}
	return nil
}

// writeOutput replaces a regular file atomically. It writes directly to standard output, pipes and devices.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(stream), stream.Close())
	}
	target, _ := filepath.EvalSymlinks(path) // Replace a symlink's target, not the symlink.
	return atomicfile.Write(cmp.Or(target, path), write)
}

func formatAuditCount(counts store.RecordCounts) string {
	return fmt.Sprintf(" Audit entries: %d.", counts.AuditEntries)
}

func formatRecordCounts(counts store.RecordCounts) string {
	return fmt.Sprintf("%s, %s, %s and %s, for %s",
		english.Plural(counts.Subscriptions, "subscription", ""),
		english.Plural(counts.Events, "event", ""),
		english.Plural(counts.Deliveries, "delivery", "deliveries"),
		english.Plural(counts.Documents+counts.IdempotencyRecords+counts.UsageDays, "other record", ""),
		english.Plural(counts.Tenants, "tenant", ""),
	)
}
