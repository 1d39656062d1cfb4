package main

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// fault injects a failure, waits for recovery, and returns a description for the log.
type fault func(*testRun) string

var (
	commonFaults      = []fault{killNode, suspendNode, dropReplies, flushScripts}
	replicationFaults = []fault{killPrimary, suspendPrimary, killReplica}
)

func (tr *testRun) pickShard() shard { return tr.redis.shards[tr.random.IntN(len(tr.redis.shards))] }

// pickDuration returns a random duration from minimum to maximum.
func (tr *testRun) pickDuration(minimum, maximum time.Duration) time.Duration {
	return (minimum + time.Duration(tr.random.Int64N(int64(maximum-minimum)))).Round(time.Millisecond)
}

func killNode(tr *testRun) string { return tr.killNodeAt(tr.random.IntN(len(tr.nodes))) }

func (tr *testRun) killNodeAt(i int) string {
	tr.nodes[i].Kill()
	time.Sleep(tr.pickDuration(0, 500*time.Millisecond))
	tr.nodes[i].Restart()
	return fmt.Sprint("killed node ", i)
}

func suspendNode(tr *testRun) string { return tr.suspendNodeAt(tr.random.IntN(len(tr.nodes))) }

// suspendNodeAt keeps the node suspended during the following faults, often until its leases have expired.
func (tr *testRun) suspendNodeAt(i int) string {
	tr.resumeNode()
	duration := tr.pickDuration(time.Second, 12*time.Second)
	tr.suspendedNode, tr.resumeAt = tr.nodes[i], time.Now().Add(duration)
	tr.suspendedNode.Suspend()
	return fmt.Sprint("suspended node ", i, " for ", duration)
}

func flushScripts(tr *testRun) string {
	for _, server := range tr.redis.Servers {
		tr.redis.mustDo(server, "SCRIPT", "FLUSH")
	}
	return "flushed the scripts"
}

// unsentReply matches a client whose script has run, and whose reply is still in the server's buffer.
var unsentReply = regexp.MustCompile(`\b(obl|oll)=[1-9].* cmd=(evalsha|eval|wait) `)

// dropReplies closes connections after their scripts have run and before the replies are written. Redis processes all
// readable clients before it writes to any, so commands are queued at a suspended server, followed by a CLIENT KILL.
func dropReplies(tr *testRun) string {
	ctx, server, closedCount := context.Background(), tr.pickShard()[0], 0
	testbed.WaitUntil(tr.t, func() error {
		conn := server.Client().Conn()
		defer conn.Close()
		if err := conn.Ping(ctx).Err(); err != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond) // until this connection has left the server's list of ready sockets
		server.Suspend()
		time.Sleep(200 * time.Millisecond)
		time.AfterFunc(50*time.Millisecond, server.Resume)
		var clients *redis.StringCmd
		_, err := conn.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			clients = pipe.ClientList(ctx)
			return pipe.ClientKillByFilter(ctx, "TYPE", "normal").Err()
		})
		if closedCount = len(unsentReply.FindAllString(clients.Val(), -1)); err == nil && closedCount == 0 {
			return fmt.Errorf("no client has a buffered reply:\n%s", clients.Val())
		}
		return err
	})
	return fmt.Sprint("closed ", closedCount, " connections between a script and its reply")
}

func restartRedis(tr *testRun) string {
	server := tr.pickShard()[0]
	server.Kill()
	time.Sleep(tr.pickDuration(200*time.Millisecond, 2*time.Second))
	server.Restart()
	return "killed Redis; " + tr.measureRecovery(nil)
}

func killReplica(tr *testRun) string {
	s := tr.pickShard()
	s[1].Kill()
	time.Sleep(tr.pickDuration(200*time.Millisecond, time.Second))
	s[1].Restart()
	tr.attachReplica(s[1], s[0])
	return "killed a replica"
}

func killPrimary(tr *testRun) string {
	return "killed a primary; " + tr.failOver((*redistest.Server).Kill, (*redistest.Server).Restart)
}

// suspendPrimary simulates a network partition: connections stay open, and the server resumes as a stale primary.
func suspendPrimary(tr *testRun) string {
	return "suspended a primary; " + tr.failOver((*redistest.Server).Suspend, (*redistest.Server).Resume)
}

func (tr *testRun) failOver(stopPrimary, restorePrimary func(*redistest.Server)) string {
	s := tr.pickShard()
	stopPrimary(s[0])
	recovery := tr.measureRecovery(s[0])
	restorePrimary(s[0])
	tr.attachReplica(s[0], s[1])
	return recovery
}

// attachReplica sends the REPLICAOF that Sentinel would send about 10 s later. Cluster members reconfigure themselves.
func (tr *testRun) attachReplica(server, primary *redistest.Server) {
	if tr.redis.sentinel != nil {
		host, port, _ := net.SplitHostPort(primary.Addr)
		tr.redis.mustDo(server, "REPLICAOF", host, port)
	}
}

// migrateSlot migrates a non-empty slot, 4 keys at a time, as redis-cli's resharding does.
func migrateSlot(tr *testRun) string {
	topo := tr.redis
	var source, target *redistest.Server
	var key string
	for key == "" {
		order := tr.random.Perm(len(topo.shards))
		source, target = topo.shards[order[0]][0], topo.shards[order[1]][0]
		key, _ = topo.mustDo(source, "RANDOMKEY").Text()
	}
	slot := topo.mustDo(source, "CLUSTER", "KEYSLOT", key).Val()
	sourceID, targetID := topo.mustDo(source, "CLUSTER", "MYID").Val(), topo.mustDo(target, "CLUSTER", "MYID").Val()
	topo.mustDo(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", sourceID)
	topo.mustDo(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", targetID)

	host, port, _ := net.SplitHostPort(target.Addr)
	moved := 0
	for {
		keys, _ := topo.mustDo(source, "CLUSTER", "GETKEYSINSLOT", slot, 4).Slice()
		if len(keys) == 0 {
			break
		}
		topo.mustDo(source, append([]any{"MIGRATE", host, port, "", 0, redistest.WaitTimeout.Milliseconds(), "KEYS"}, keys...)...)
		moved += len(keys)
		time.Sleep(30 * time.Millisecond) // so that requests hit the partially migrated slot
	}
	topo.mustDo(target, "CLUSTER", "SETSLOT", slot, "NODE", targetID)
	topo.mustDo(source, "CLUSTER", "SETSLOT", slot, "NODE", targetID)
	return fmt.Sprint("migrated slot ", slot, " with ", moved, " keys; ", tr.measureRecovery(nil))
}
