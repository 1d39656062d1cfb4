package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// reportResult prints the summary. If runErr is not nil, the returned error also says what was published and how to resume.
func (r *filePublisher) reportResult(runErr error) error {
	if runErr == nil {
		return cmp.Or(r.printResult(r.summary, r.printSummary), r.reportRejected())
	}
	r.summary.Error = simplifyError(runErr).Error()
	if lineErr, ok := errors.AsType[*lineError](runErr); ok {
		r.summary.ErrorLine = lineErr.line
	}
	if r.checkpoint.count+r.summary.Uncertain > 0 && !errors.Is(runErr, errFileMismatch) {
		r.summary.Resume = r.checkpoint.String()
	}
	if err := r.printResult(r.summary, func() {}); err != nil {
		return err
	}

	lines := []string{r.withHint(runErr).Error(), r.formatPartialResult()}
	if r.summary.Resume != "" {
		lines = append(lines, "To resume without duplicates, run the command again with --resume "+r.summary.Resume)
	}
	return withMessage(runErr, "%s", strings.Join(lines, "\n"))
}

func (r *filePublisher) printSummary() {
	summary := r.summary
	r.printf("Published %s%s, with %s.", formatCount(summary.Published-summary.Duplicates, "event"), r.formatScope(), formatCount(summary.Deliveries, "delivery"))
	if summary.Duplicates > 0 {
		r.printf("Skipped %s already published.", formatCount(summary.Duplicates, "event"))
	}
}

func (r *filePublisher) formatPartialResult() string {
	summary := r.summary
	known := fmt.Sprintf("Published %s%s, up to line %d", formatCount(summary.Published, "event"), r.formatScope(), summary.LastLine)
	switch {
	case summary.Published == 0 && summary.Uncertain == 0:
		return "Nothing was published."
	case summary.Published == 0:
		return fmt.Sprintf("Up to %s may have been stored without a response, and nothing after that.", formatCount(summary.Uncertain, "event"))
	case summary.Uncertain == 0:
		return known + ", and nothing after that."
	default:
		return fmt.Sprintf("%s. Up to %d more may have been stored without a response, and nothing after that.", known, summary.Uncertain)
	}
}
