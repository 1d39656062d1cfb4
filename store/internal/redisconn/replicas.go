package redisconn

import (
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/tick"
)

// clusterReplicaValidity is how long a disconnected replica stays eligible for promotion with Redis' defaults:
// cluster-node-timeout (15 s) × cluster-replica-validity-factor (10) + repl-ping-replica-period (10 s).
const clusterReplicaValidity = 160 * time.Second

// replicaLink is a replica's entry in its primary's INFO.
type replicaLink struct {
	address  string
	isOnline bool // false during a full synchronization
	offset   int64
}

func listReplicaLinks(primary Info) (links []replicaLink) {
	for i := range int(primary.Int("connected_slaves")) {
		fields := Info{}
		for field := range strings.SplitSeq(primary["slave"+strconv.Itoa(i)], ",") {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		if fields["ip"] != "" {
			links = append(links, replicaLink{net.JoinHostPort(fields["ip"], fields["port"]), fields["state"] == "online", fields.Int("offset")})
		}
	}
	return links
}

// failoverView is what Sentinel or the cluster reports about a primary's replicas.
type failoverView struct {
	isAuthoritative bool // false if it may come from the minority side of a network partition
	eligibleCount   int
	ineligible      []string      // addresses of the replicas that would not be promoted
	validity        time.Duration // if not 0, eligibleCount includes replicas that have been disconnected for longer
}

// replicaSet describes the replicas of a primary that could be promoted.
type replicaSet struct {
	isKnown bool
	count   int
	// excluded lists connected replicas that cannot be promoted. WAIT counts their acknowledgements too.
	excluded        []string
	incompleteSince time.Time // since when fewer than count are connected
}

// advance returns the set after an inspection. The count rises when a replica has synchronized. It falls only when
// an authoritative view excludes a replica: a primary also loses its replicas when one of them is promoted.
func (previous replicaSet) advance(primary Info, view failoverView, now time.Time) replicaSet {
	next := replicaSet{isKnown: true, count: previous.count}
	if !previous.isKnown {
		next.count = view.eligibleCount
	} else if view.isAuthoritative {
		next.count = min(previous.count, view.eligibleCount)
	}
	synchronizedCount := 0
	for _, link := range listReplicaLinks(primary) {
		if slices.Contains(view.ineligible, link.address) {
			next.excluded = append(next.excluded, link.address)
		} else if link.isOnline && (link.offset > 0 || primary.Int("master_repl_offset") == 0) { // the offset is 0 while it loads
			synchronizedCount++
		}
	}
	if next.count > synchronizedCount {
		if next.incompleteSince = previous.incompleteSince; next.incompleteSince.IsZero() {
			next.incompleteSince = now
		}
		if view.validity == 0 || now.Sub(next.incompleteSince) <= view.validity {
			return next
		}
	}
	next.count, next.incompleteSince = synchronizedCount, time.Time{}
	return next
}

func (c *Conn) readFailoverView(ctx context.Context, client *redis.Client, primary Info) failoverView {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	switch {
	case c.sentinels != nil:
		return c.sentinels.readFailoverView(ctx, primary["run_id"])
	case c.cluster != nil:
		if nodes, err := client.ClusterNodes(ctx).Result(); err == nil {
			return parseClusterNodes(nodes, primary)
		}
		return failoverView{validity: clusterReplicaValidity}
	}
	return failoverView{isAuthoritative: true}
}

// parseClusterNodes reads a primary's CLUSTER NODES. The fail flag is authoritative, since it needs a majority of primaries.
func parseClusterNodes(text string, primary Info) failoverView {
	const idColumn, addressColumn, flagsColumn, primaryColumn, slotsColumn = 0, 1, 2, 3, 8
	var (
		rows      [][]string
		primaryID string
	)
	for line := range strings.Lines(text) {
		if row := strings.Fields(line); len(row) > primaryColumn {
			if rows = append(rows, row); hasAnyFlag(row[flagsColumn], "myself") {
				primaryID = row[idColumn]
			}
		}
	}
	ineligibleFlags := []string{"fail", "nofailover", "noaddr"}
	if !slices.ContainsFunc(rows, func(row []string) bool { return len(row) > slotsColumn && row[idColumn] != primaryID }) {
		ineligibleFlags = append(ineligibleFlags, "fail?") // a sole primary has no peer to confirm its suspicion
	}
	view := failoverView{isAuthoritative: true, validity: clusterReplicaValidity}
	links := listReplicaLinks(primary)
	for _, row := range rows {
		if row[primaryColumn] != primaryID {
			continue
		}
		address, _, _ := strings.Cut(row[addressColumn], "@")
		if i := strings.LastIndexByte(address, ':'); i >= 0 { // an IPv6 host has no brackets
			address = net.JoinHostPort(address[:i], address[i+1:])
		}
		if hasAnyFlag(row[flagsColumn], ineligibleFlags...) {
			view.ineligible = append(view.ineligible, address)
		} else if !slices.ContainsFunc(links, func(link replicaLink) bool { return link.address == address && !link.isOnline }) {
			view.eligibleCount++
		}
	}
	return view
}

func hasAnyFlag(commaSeparated string, flags ...string) bool {
	return slices.ContainsFunc(strings.Split(commaSeparated, ","), func(flag string) bool { return slices.Contains(flags, flag) })
}

// MayWaitForReplicas reports whether acknowledged writes can be subject to WAIT.
func (c *Conn) MayWaitForReplicas() bool {
	return c.selectReplicas(replicaSet{count: math.MaxInt}).count > 0
}

// selectReplicas returns the replicas that must acknowledge a write.
func (c *Conn) selectReplicas(promotable replicaSet) replicaSet {
	switch {
	case c.config.WaitReplicas != nil:
		return replicaSet{count: *c.config.WaitReplicas}
	case c.config.Mode == "standalone":
		return replicaSet{}
	}
	return promotable
}

// replicaWait holds the commands that follow the writes in a pipeline.
type replicaWait struct {
	replicas replicaSet
	wait     *redis.Cmd
	info     *redis.StringCmd // has the offset of the writes; nil unless replicas are excluded
}

// appendReplicaWait returns nil if there is no replica to wait for.
func appendReplicaWait(ctx context.Context, pipe redis.Pipeliner, replicas replicaSet) *replicaWait {
	if replicas.count == 0 {
		return nil
	}
	w := &replicaWait{replicas: replicas}
	if len(replicas.excluded) > 0 {
		w.info = pipe.Info(ctx, "replication")
	}
	w.wait = pipe.Do(ctx, "wait", replicas.count, replicaTimeout.Milliseconds())
	return w
}

// checkAcknowledged returns nil if the replicas have the writes. WAIT reports a timeout only through its count.
func (w *replicaWait) checkAcknowledged(ctx context.Context, client *redis.Client, deadline time.Time) error {
	count, err := w.wait.Int()
	if err == nil && count >= w.replicas.count && w.info != nil {
		count, err = w.pollOffsets(ctx, client, deadline)
	}
	if err == nil && count < w.replicas.count {
		return fmt.Errorf("only %d of the %d required replicas acknowledged the write", count, w.replicas.count)
	}
	return err
}

// pollOffsets returns the number of replicas, other than the excluded ones, that have acknowledged the writes.
func (w *replicaWait) pollOffsets(ctx context.Context, client *redis.Client, deadline time.Time) (int, error) {
	if err := w.info.Err(); err != nil {
		return 0, err
	}
	written := parseInfo(w.info.Val())
	for interval := time.Millisecond; ; interval = min(2*interval, 50*time.Millisecond) {
		current, err := readInfo(ctx, client, "replication")
		if err != nil || current["master_replid"] != written["master_replid"] {
			return 0, err
		}
		count := 0
		for _, link := range listReplicaLinks(current) {
			if link.offset >= written.Int("master_repl_offset") && !slices.Contains(w.replicas.excluded, link.address) {
				count++
			}
		}
		if count >= w.replicas.count || time.Now().After(deadline) || !tick.Sleep(ctx, interval) {
			return count, nil
		}
	}
}
