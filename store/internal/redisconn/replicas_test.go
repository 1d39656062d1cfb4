package redisconn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
)

func waitForReplicaCounts(t *testing.T, conn *Conn, required, excluded int) {
	t.Helper()
	redistest.WaitUntil(t, func() error {
		if replicas := conn.servers.listPrimaries()[0].replicas; replicas.count != required || len(replicas.excluded) != excluded {
			return fmt.Errorf("got %+v; expected %d required and %d excluded", replicas, required, excluded)
		}
		return nil
	})
}

func expectReplicaTimeout(t *testing.T, conn *Conn) {
	t.Helper()
	if err := writeOnce(t, conn); !IsUnavailable(err) {
		t.Fatalf("got %v; expected an UnavailableError", err)
	}
}

func TestSentinelWaitsForExactlyThePromotableReplicas(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 2)
	promotable, backup := group.Servers[1], group.Servers[2]
	mustDo(t, backup, "CONFIG", "SET", "replica-priority", "0")
	mustDo(t, group.Sentinels[0], "SENTINEL", "DEBUG", "INFO-PERIOD", 100)
	mustDo(t, group.Sentinels[0], "SENTINEL", "SET", redistest.PrimaryName, "down-after-milliseconds", 120_000)
	conn := openConn(t, Config{URL: group.URL, Mode: group.Mode})
	waitForReplicaCounts(t, conn, 1, 1)

	backup.Suspend()
	waitForWrite(t, conn)
	backup.Resume()

	promotable.Suspend()
	expectReplicaTimeout(t, conn) // although the other replica acknowledges
	if err := writeOnce(t, openConn(t, Config{URL: group.URL, Mode: group.Mode, WaitReplicas: new(0)})); err != nil {
		t.Fatal(err)
	}
	promotable.Kill()
	waitForWrite(t, conn)
}

func TestClusterWaitsForAReplicaUntilItIsMarkedAsFailed(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1, 1)
	conn := openConn(t, Config{URL: cluster.URL, Mode: cluster.Mode})
	waitForReplicaCounts(t, conn, 1, 0)
	waitForWrite(t, conn)
	cluster.Servers[1].Suspend()
	expectReplicaTimeout(t, conn)
	waitForWrite(t, conn)
	cluster.Servers[1].Resume()
	waitForReplicaCounts(t, conn, 1, 0)
}

func TestReplicaCountFallsOnlyWithAMajorityOfSentinels(t *testing.T) {
	t.Parallel()
	newReport := func(id, primaryRunID string) sentinelReport {
		return sentinelReport{
			id: id, primary: Info{"runid": primaryRunID}, peers: make([]map[string]string, 2),
			replicas: []map[string]string{{"ip": "replica", "port": "1", "flags": "s_down,slave"}},
		}
	}
	for name, c := range map[string]struct {
		reports  []sentinelReport
		expected int
	}{
		"no sentinel":                 {nil, 1},
		"a minority":                  {[]sentinelReport{newReport("a", "ours")}, 1},
		"one sentinel, two addresses": {[]sentinelReport{newReport("a", "ours"), newReport("a", "ours")}, 1},
		"another primary":             {[]sentinelReport{newReport("a", "ours"), newReport("b", "new"), newReport("c", "new")}, 1},
		"a majority":                  {[]sentinelReport{newReport("a", "ours"), newReport("b", "ours")}, 0},
	} {
		if next := (replicaSet{isKnown: true, count: 1}).advance(Info{}, mergeSentinelReports(c.reports, "ours"), time.Now()); next.count != c.expected {
			t.Errorf("%s: the count is %d; expected %d", name, next.count, c.expected)
		}
	}
}

func TestNewPrimaryIsRecognizedBeforeSentinelReportsItsRunID(t *testing.T) {
	t.Parallel()
	var group sentinelGroup
	group.completeRunIDs([]sentinelReport{{primary: Info{"ip": "a", "runid": "old"}, replicas: []map[string]string{{"ip": "b", "runid": "new"}}}})
	afterFailover := []sentinelReport{{primary: Info{"ip": "b"}, replicas: []map[string]string{{"ip": "a", "flags": "slave,disconnected"}}}}
	group.completeRunIDs(afterFailover)
	for runID, expected := range map[string]bool{"new": true, "old": false} {
		if actual := mergeSentinelReports(afterFailover, runID).isAuthoritative; actual != expected {
			t.Errorf("for the %s primary, isAuthoritative is %t", runID, actual)
		}
	}
}

func TestSuspectedClusterReplicaCountsUntilOtherPrimariesAgree(t *testing.T) {
	t.Parallel()
	const primaries = "p :1@2 myself,master - 0 0 1 connected 0-99\nq :3@4 master - 0 0 2 connected 100-16383\n"
	for flags, expected := range map[string]int{"slave,fail?": 1, "slave,fail": 0} {
		if view := parseClusterNodes(primaries+"r :5@6 "+flags+" p 0 0 1 disconnected\n", Info{}); view.eligibleCount != expected {
			t.Errorf("%s: %d replicas are eligible; expected %d", flags, view.eligibleCount, expected)
		}
	}
}

func TestDisconnectedClusterReplicaStopsCountingAfterItsValidity(t *testing.T) {
	t.Parallel()
	view := parseClusterNodes("p ::1:1@2 myself,master - 0\nr ::1:3@4 slave p 0\nn ::1:5@6,host slave,nofailover p 0\no ::1:7@8 slave q 0\n", Info{})
	if view.eligibleCount != 1 || !slices.Equal(view.ineligible, []string{"[::1]:5"}) {
		t.Fatalf("got %+v; expected one eligible replica, and [::1]:5 ineligible", view)
	}
	now := time.Now()
	first := replicaSet{}.advance(Info{}, view, now)
	if later := first.advance(Info{}, view, now.Add(clusterReplicaValidity+time.Second)); first.count != 1 || later.count != 0 {
		t.Errorf("the counts are %d and %d; expected 1 and 0", first.count, later.count)
	}
}

func TestRewriteAOFCoversReplicas(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replica := redistest.Start(t, "--replicaof", "127.0.0.1", strconv.Itoa(server.Port))
	replica.WaitForSync()
	mustDo(t, server, "SET", "key", "secret")
	mustDo(t, server, "DEL", "key")
	primary, err := openConn(t, Config{URL: server.URL, Mode: server.Mode}).FindPrimary(t.Context(), "key")
	if err == nil {
		err = primary.RewriteAOF(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*redistest.Server{server, replica} {
		if content := s.ReadAOF(); content == "" || strings.Contains(content, "secret") {
			t.Errorf("the AOF of %s is %q; expected a file without the deleted value", s.Addr, content)
		}
	}
}
