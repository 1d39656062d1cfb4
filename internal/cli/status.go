package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

func newStatusCommand() *cobra.Command {
	return newCommand("status", "Show the backlog, unhealthy endpoints, memory and durability", `
recapito status
recapito status --json | jq .dead`,
		func(ctx context.Context, s *session, _ []string) error {
			if s.json { // a script could mistake partial counts for totals
				return newResultPrinter(s, describeStatus)(s.api.Status(ctx))
			}
			status, err := s.api.PartialStatus(ctx)
			if err := newResultPrinter(s, describeStatus)(status, err); err != nil || len(status.MissingShards) == 0 {
				return err
			}
			return withMessage(client.ErrUnavailable, "this status is incomplete: %s could not be read", formatCount(len(status.MissingShards), "shard"))
		})
}

func describeStatus(s *session, status client.Status) {
	atLeast := ""
	for _, shard := range status.MissingShards {
		atLeast = "at least "
		s.printFields("Missing shard", shard.Address+" ("+shard.Cause+")")
	}
	for _, problem := range status.Problems {
		s.printFields("Not accepting", problem.Detail)
	}
	disk := ""
	if status.Disk.Required > 0 {
		disk = formatBytes(status.Disk.Free) + " free; publishing requires " + formatBytes(status.Disk.Required)
	}
	count := func(n int) string { return atLeast + s.formatCell(n) }
	backlog := fmt.Sprintf("%s pending, %s in flight", count(status.Pending), count(status.InFlight))
	if wait := time.Duration(status.OldestDueAge).Round(time.Second); wait > 0 {
		backlog += "; the oldest has been due for " + formatDuration(client.Duration(wait))
	}
	var memory []string
	for _, primary := range status.Memory {
		memory = append(memory, fmt.Sprintf("%s of %s (%d%%)", formatBytes(primary.Used), formatBytes(primary.Budget), 100*primary.Used/max(primary.Budget, 1)))
	}
	s.printFields(
		"Server", s.config.URL, "Version", status.Version, "Tenants", count(status.Tenants),
		"Backlog", backlog, "Dead letters", count(status.Dead), "Endpoints down", count(status.SubscriptionsDown),
		"Memory", strings.Join(memory, ", "), "Disk", disk, "Archive", formatArchive(status.Archive),
		"Back-pressure", state(status.Pressure), "History since", status.HistorySince,
		"Durability", formatDurability(status.Durability),
	)
	if trim := status.EarlyTrim; trim.Cause != "" {
		s.logf("History is shorter than --retention: it was last trimmed at %s to stay within --%s.", s.formatCell(trim.At), trim.Cause)
	}
	describeSources(s, status)
	unhealthyTable.printSection(s.printer, "Unhealthy endpoints", status.Troubled)
	if status.Dead > 0 {
		s.logf("See the dead letters with `recapito dead-letters list --all-tenants`.")
	}
}

var unhealthyTable = tableLayout[client.Subscription]{"TENANT,SUBSCRIPTION,STATUS,HEALTH,PENDING,DEAD,LAST ERROR", func(sub client.Subscription) []any {
	return []any{sub.Tenant, sub.ID, state(sub.Status), state(sub.Health.State), sub.Health.Pending, sub.Health.Dead, sub.Health.LastError}
}}

func formatArchive(archive client.ArchiveStatus) string {
	switch {
	case archive.Error != "":
		return "failing: " + archive.Error
	case archive.Budget > 0:
		return formatBytes(archive.Used) + " of " + formatBytes(archive.Budget)
	case archive.Used > 0:
		return formatBytes(archive.Used)
	}
	return ""
}

func formatDurability(d client.Durability) string {
	assessment := "a crash of Redis can lose accepted events"
	switch {
	case strings.HasPrefix(d.Eviction, "allkeys"):
		assessment = "Redis can evict accepted events"
	case d.Fsync == "always":
		assessment = "accepted events are on disk"
	case d.Fsync == "assumed":
		assessment = "the provider's durability is assumed, not verified"
	case d.Fsync == "unchecked":
		assessment = "the Redis configuration cannot be read"
	}
	if d.Replicas > d.WaitReplicas {
		assessment += "; a failover can lose the latest events unless --wait-replicas is raised"
	}
	details := fmt.Sprintf("%s, appendfsync %s, maxmemory-policy %s", d.Mode, d.Fsync, d.Eviction)
	if d.Mode != "standalone" || d.WaitReplicas > 0 || d.Replicas > 0 {
		details += fmt.Sprintf(", waits for %d of %s", d.WaitReplicas, formatCount(d.Replicas, "replica"))
	}
	return assessment + " (" + details + ")"
}
