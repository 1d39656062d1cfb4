package store

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	earlyTrimRecordInterval = 10 * time.Second
	earlyTrimNoticeInterval = time.Hour
)

// TrimCause is the budget that made history shorter than its retention.
type TrimCause string

// The causes of early trimming.
const (
	TrimForMemory TrimCause = "memory"
	TrimForDisk   TrimCause = "disk"
)

var budgetSettings = map[TrimCause]string{TrimForMemory: "Config.MemoryBudget", TrimForDisk: "Config.DiskBudget"}

// EarlyTrim is the latest time that history was trimmed before its retention, to within earlyTrimRecordInterval.
type EarlyTrim struct {
	At    time.Time `json:"at"`
	Cause TrimCause `json:"cause"`
}

func decodeEarlyTrim(fields map[string]string) EarlyTrim {
	millis, _ := strconv.ParseInt(fields["at"], 10, 64) // absent if there was none
	return EarlyTrim{At: record.FromMillis(millis), Cause: TrimCause(fields["cause"])}
}

// earlyTrimReports holds the times of this node's latest reports.
type earlyTrimReports struct {
	sync.Mutex
	recordedAt, noticePeriod time.Time
}

// ReportEarlyTrim reports that events younger than retention have just been trimmed: in the overview, which the status
// and the metrics show, in the log and in a notice. It limits its own rate, so call it after every such trim.
func (s *Store) ReportEarlyTrim(ctx context.Context, cause TrimCause, retention time.Duration) error {
	reports := &s.earlyTrimReports
	reports.Lock()
	defer reports.Unlock()
	now := time.Now()
	if now.Sub(reports.recordedAt) < earlyTrimRecordInterval {
		return nil
	}
	reports.recordedAt = now
	if _, err := s.run(ctx, s.partitions[0], script.RecordEarlyTrim, string(cause), retention.Milliseconds()); err != nil {
		return fmt.Errorf("record that history was trimmed early: %w", err)
	}
	period := now.Truncate(earlyTrimNoticeInterval)
	if period.Equal(reports.noticePeriod) {
		return nil
	}
	s.config.Logger.Warn().Str("cause", string(cause)).Stringer("retention", webhook.Duration(retention)).
		Msg(s.translateSettingNames(fmt.Sprintf(
			"history is trimmed before Retention.Events to stay within %s; raise %[1]s, or shorten Retention.Events", budgetSettings[cause])))
	// The id is derived from the period, so that the notices of all nodes are deduplicated to one.
	err := s.PublishNotice(ctx, fmt.Sprintf("trimmed-early-%s-%d", cause, period.Unix()), "history.trimmed_early", now,
		map[string]any{"cause": cause, "retention": webhook.Duration(retention)})
	if err == nil {
		reports.noticePeriod = period
	}
	return err
}
