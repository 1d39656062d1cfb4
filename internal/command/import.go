package command

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/textfile"
	"github.com/recapito/recapito/store"
)

func newImportCommand() *cobra.Command {
	var flags storageFlags
	var options store.ImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore a backup, or move to another Redis",
		Long: "Read the output of `recapito export` from FILE (or -), plain or gzipped. It requires the encryption key of the export.\n" +
			"If the service uses a different key, pass both, with the service's key first.\n\n" +
			"It connects directly to Redis, takes the storage flags of serve, and is safe while the service is running.\n" +
			"It never overwrites, so an interrupted import can be rerun.\n" +
			"It skips the tenants and subscriptions that were deleted in this store, unless you pass --restore-deleted.\n" +
			"Erased events stay erased, and revoked keys and portal links stay revoked.",
		Example: `  recapito import backup.jsonl
  recapito import backup.jsonl.gz --redis-mode cluster \
    --redis-url redis://redis-1:6379 --encryption-key-file encryption-key`,
		Args: requireFileArgument,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			input := os.Stdin
			if args[0] != "-" {
				if input, err = os.Open(args[0]); err != nil {
					return err
				}
				defer input.Close()
			}
			text, err := newExportReader(input)
			if err != nil {
				return err
			}
			target, release, err := flags.open(cmd.Context())
			if err != nil {
				return err
			}
			defer release()
			defer startArchivers(cmd.Context(), target)()
			line := newProgressLine()
			defer line.clear()

			options.Progress = func(counts store.RecordCounts) { line.update("Importing: " + formatRecordCounts(counts)) }
			var counts store.RecordCounts
			entry := newCommandEntry("store.imported", audit.Details{"restore_deleted": options.RestoreDeleted})
			err = runAuditedCommand(cmd.Context(), target, entry, func() (err error) {
				counts, err = target.Import(cmd.Context(), text, options)
				entry.Details["added"] = formatRecordCounts(counts)
				return err
			})
			switch {
			case err != nil && counts == store.RecordCounts{}:
				return err
			case err != nil:
				return fmt.Errorf("%w\nImported before the error: %s. It is safe to import again", err, formatRecordCounts(counts))
			}
			line.finish(formatImportSummary(counts, options))
			return nil
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&options.RestoreDeleted, "restore-deleted", false, "also import deleted tenants and subscriptions; the subscriptions are paused")
	return cmd
}

// startArchivers lets an import exceed the memory budget when no service is running. They evict only to free memory,
// and expire nothing, since the service's retention is not known here.
func startArchivers(ctx context.Context, target *store.Store) (stop func()) {
	const unlimited = 30 * 365 * 24 * time.Hour
	ctx, cancel := context.WithCancel(ctx)
	var archivers sync.WaitGroup
	archivers.Go(func() {
		target.RunArchivers(ctx, store.ArchiverConfig{EvictAfter: unlimited, Retention: store.Retention{Events: unlimited, IDs: unlimited}})
	})
	return func() {
		cancel()
		archivers.Wait()
	}
}

func formatImportSummary(counts store.RecordCounts, options store.ImportOptions) string {
	summary := fmt.Sprintf("Imported %s; skipped %d that already exist or have been revoked.", formatRecordCounts(counts), counts.Skipped) + formatAuditCount(counts)
	switch {
	case options.RestoreDeleted:
		summary += fmt.Sprintf("\nErased events skipped: %d. Restored subscriptions are paused; start each with `recapito subscriptions resume`.", counts.Deleted)
	case counts.Deleted > 0:
		summary += fmt.Sprintf("\nDeleted or erased subscriptions and events skipped: %d. --restore-deleted imports the deleted ones.", counts.Deleted)
	}
	return summary
}

// newExportReader returns the export as UTF-8. It detects gzip, and the UTF-16 that PowerShell redirection writes.
func newExportReader(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		return textfile.NewReader(buffered), nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("read the export: %w", err)
	}
	return textfile.NewReader(unzipped), nil
}
