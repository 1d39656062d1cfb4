package command

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/server"
	"github.com/recapito/recapito/store"
)

func newCheckCommand() *cobra.Command {
	var (
		flags   storageFlags
		options = store.CheckOptions{IdempotencyWindow: server.DefaultConfig().IdempotencyWindow}
	)
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify or repair Redis and the archive",
		Long: "Verify counters, queues, leases, dead-letter indexes and the archive against each other, and exit with 1 on a fault.\n\n" +
			"It connects directly to Redis and takes the storage flags of serve. Without --repair it is safe while the service is running.\n" +
			"--repair needs every node stopped. It also reconciles a Redis and an archive from backups of different ages.",
		Example: `  recapito check
  recapito check --repair
  recapito check --repair --lost archive`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]string{"", "archive", "redis"}, options.Lost) {
				return fmt.Errorf("--lost is %q; expected archive or redis", options.Lost)
			} else if options.Lost != "" && !options.Repair {
				return errors.New("--lost needs --repair")
			}
			open := flags.openExisting
			if flags.SkipsPairing = true; options.Lost == "redis" {
				open = flags.open
			}
			target, release, err := open(cmd.Context())
			if err != nil {
				return err
			}
			defer release()
			line := newProgressLine()
			options.Progress = func(tenantCount, eventCount int) {
				line.update("Checking: " + formatCheckedCounts(tenantCount, eventCount))
			}

			report, err := target.Check(cmd.Context(), options)
			line.clear()
			faultCount := printFindings(cmd.OutOrStdout(), report)
			if err != nil {
				return server.ReplaceConfigNames(err)
			}
			if options.Repair && faultCount > 0 {
				recordCommandOrWarn(cmd.Context(), target, newCommandEntry("store.repaired", audit.Details{"fault_count": faultCount, "lost": options.Lost}))
			}
			return printSummary(cmd.OutOrStdout(), report, faultCount, options.Repair, flags.describeStore())
		},
	}
	cmd.Flags().BoolVar(&options.Repair, "repair", false, "correct counters and indexes, requeue stranded deliveries, and reconcile Redis with the archive")
	cmd.Flags().StringVar(&options.Lost, "lost", "", "with --repair, the `half` that is lost for good and replaced by a new one: archive or redis")
	flags.register(cmd.Flags())
	return cmd
}

func formatCheckedCounts(tenantCount, eventCount int) string {
	return english.Plural(eventCount, "event", "") + " of " + english.Plural(tenantCount, "tenant", "")
}

func printFindings(w io.Writer, report store.CheckReport) (faultCount int) {
	for _, fault := range report.Faults {
		text := fault.Detail
		if fault.Tenant != "" {
			text = "tenant " + fault.Tenant + ": " + text
		}
		if faultCount += fault.Count; fault.Count > 1 {
			text += fmt.Sprintf(" (and %d more)", fault.Count-1)
		}
		fmt.Fprintf(w, "%-17s  %s\n", fault.Kind, text)
	}
	for _, note := range report.Notes {
		fmt.Fprintln(w, note)
	}
	return faultCount
}

func printSummary(w io.Writer, report store.CheckReport, faultCount int, isRepair bool, storeName string) error {
	fmt.Fprintf(w, "Checked %s, in %s.\n", formatCheckedCounts(report.TenantCount, report.EventCount), storeName)
	if report.BusyCount > 0 {
		fmt.Fprintf(w, "Not recounted, because of concurrent changes: %s. Stop the service to include them.\n",
			english.Plural(report.BusyCount, "tenant or partition", "tenants or partitions"))
	}
	switch {
	case faultCount == 0:
		fmt.Fprintln(w, "No fault found.")
	case isRepair:
		fmt.Fprintf(w, "Repaired %s.\n", english.Plural(faultCount, "fault", ""))
	default:
		return fmt.Errorf("found %s; stop the service, and run recapito check --repair", english.Plural(faultCount, "fault", ""))
	}
	return nil
}
