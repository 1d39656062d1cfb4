package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

// A bulkJob is an operation on many deliveries. It runs as a dry run first, so that the user can confirm the count.
type bulkJob struct {
	verb, pastTense string // "redrive", "redrove"
	noun            string // "dead letter"
	scope           string // " in tenant acme"
	run             func(client.Bulk) (client.Tally, error)
}

func addBulkFlags(cmd *cobra.Command) {
	withYesFlag(cmd).Flags().Bool("dry-run", false, "print the count and change nothing")
}

func (s *session) runBulk(ctx context.Context, job bulkJob) error {
	found, err := s.runWithProgress(job, client.Bulk{DryRun: true}, -1)
	if err != nil {
		return err
	}
	if dryRun := s.getFlag("dry-run") == "true"; dryRun {
		return s.printCounts(job, "would "+job.verb, found)
	} else if found.Count == 0 {
		return s.printOutcome(job, client.Tally{Skipped: found.Skipped})
	}
	if err := s.confirm(ctx, "%s %s%s", job.verb, formatCount(found.Count, job.noun), job.scope); err != nil {
		return err
	}
	done, err := s.runWithProgress(job, client.Bulk{Until: found.Until}, found.Count)
	if err != nil {
		return withMessage(err, "%v\n%s at least %s of the %s before the error.", s.withHint(err), capitalize(job.pastTense), s.formatCell(done.Count), formatCount(found.Count, job.noun))
	}
	return s.printOutcome(job, done)
}

// printOutcome fails the command if the job skipped everything that it matched.
func (s *session) printOutcome(job bulkJob, tally client.Tally) error {
	err := s.printCounts(job, job.pastTense, tally)
	if err == nil && tally.Count == 0 && tally.Skipped > 0 {
		return errAlreadyReported
	}
	return err
}

func (s *session) runWithProgress(job bulkJob, bulk client.Bulk, total int) (client.Tally, error) {
	label := capitalize(job.verb)
	if bulk.DryRun {
		label = "Count"
	}
	s.startProgress(int64(total), label)
	defer s.stopProgress()
	bulk.Progress = func(tally client.Tally) {
		s.updateProgress(int64(tally.Count), label+": "+formatCount(tally.Count, job.noun))
	}
	return job.run(bulk)
}

func (s *session) printCounts(job bulkJob, verb string, tally client.Tally) error {
	return s.printResult(tally, func() {
		s.printf("%s %s%s.", capitalize(verb), formatCount(tally.Count, job.noun), job.scope)
		if !tally.Until.IsZero() && tally.Count > 0 {
			s.printf("To exclude what arrives after this count, use --until %s.", tally.Until.Format(time.RFC3339Nano))
		}
		if tally.Skipped > 0 {
			s.printf("Skipped %s of disabled subscriptions; enable those with `recapito subscriptions resume`.", formatCount(tally.Skipped, job.noun))
		}
	})
}
