package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func newRedisOptions(url, mode string, args ...string) testbed.Options {
	return testbed.Options{Redis: &testbed.Redis{URL: url, Mode: mode}, Args: args}
}

// expectDeliveryWorks checks that an event is delivered after one retry.
func expectDeliveryWorks(t *testing.T, node *testbed.Node) {
	t.Helper()
	receiver := testbed.NewReceiver(t)
	setStatusFunc(receiver, failFirstAttempt)
	node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("10ms", "10ms", 2)})
	publishIDs(node, "retried")
	waitForDelivery(node, "retried", "status", "delivered")
	expectReceived(t, receiver, "retried", "retried")
}

func TestRedisOverMutualTLS(t *testing.T) {
	t.Parallel()
	server, client := testbed.NewCertificate(t), testbed.NewCertificateFor(t, "recapito", time.Hour)
	port := strconv.Itoa(redistest.ReservePort(t))
	redistest.Start(t, "--tls-port", port, "--tls-cert-file", server.CertFile, "--tls-key-file", server.KeyFile, "--tls-ca-cert-file", client.CertFile)

	node := withSpecValidation(t, testbed.New(t, newRedisOptions("rediss://127.0.0.1:"+port, "standalone")))
	expectContains(t, node.ExpectStartFailure(), "--redis-tls-ca")
	expectContains(t, node.ExpectStartFailure("--redis-tls-ca", server.CertFile), "--redis-tls-cert and --redis-tls-key")
	node.Restart("--redis-tls-ca", server.CertFile, "--redis-tls-cert", client.CertFile, "--redis-tls-key", client.KeyFile)
	expectDeliveryWorks(t, node)
}

func TestRedisUsers(t *testing.T) {
	t.Parallel()
	createUser := func(t *testing.T, rules ...any) testbed.Options {
		server := redistest.Start(t)
		if err := server.Client().Do(t.Context(), append([]any{"ACL", "SETUSER", "app", "on", ">hunter2"}, rules...)...).Err(); err != nil {
			t.Fatal(err)
		}
		return newRedisOptions("redis://app:hunter2@"+server.Addr, "standalone")
	}
	t.Run("the documented ACL", func(t *testing.T) {
		t.Parallel()
		node := startNodeWith(t, createUser(t, "~recapito:*", "&recapito:*", "+@all", "-@dangerous", "+info", "+config|get", "+bgrewriteaof"))
		expectDeliveryWorks(t, node)
		expectFields(t, node.Get("/v1/status"), object{"durability.fsync": "always"})
	})
	t.Run("without CONFIG", func(t *testing.T) {
		t.Parallel()
		node := withSpecValidation(t, testbed.New(t, createUser(t, "~*", "&*", "+@all", "-config")))
		expectContains(t, node.ExpectStartFailure(), "--assume-durable-redis")
		node.Restart("--assume-durable-redis")
		expectDeliveryWorks(t, node)
		expectFields(t, node.Get("/v1/status"), object{"durability.fsync": "assumed"})
	})
	t.Run("without channels", func(t *testing.T) {
		t.Parallel()
		expectDeliveryWorks(t, startNodeWith(t, createUser(t, "~*", "resetchannels", "+@all")))
	})
	for name, c := range map[string]struct{ rule, reason string }{
		"without INFO":    {"-info", "+info"},
		"without scripts": {"-@scripting", "NOPERM"},
		"wrong password":  {"resetpass", "WRONGPASS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := testbed.New(t, createUser(t, "~*", "&*", "+@all", c.rule)).ExpectStartFailure()
			if expectContains(t, output, c.reason); strings.Contains(output, "hunter2") {
				t.Errorf("the error contains the password: %s", output)
			}
		})
	}
}

func TestDatabaseNumberUnderSentinel(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 0)
	expectDeliveryWorks(t, startNodeWith(t, newRedisOptions(strings.Replace(group.URL, "?", "/3?", 1), group.Mode)))
	keyspace := group.Primary().Client().InfoMap(t.Context(), "keyspace")
	if keyspace.Item("Keyspace", "db3") == "" || keyspace.Item("Keyspace", "db0") != "" {
		t.Errorf("expected keys in database 3 only, got %v", keyspace.Val())
	}
	expectContains(t, testbed.New(t, newRedisOptions(group.Sentinels[0].URL, "standalone")).ExpectStartFailure(), "--redis-mode sentinel")
}

func TestNonDurableRedisIsRejected(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setting, value, requiredSetting string }{
		{"--appendonly", "no", "appendonly yes"},
		{"--appendfsync", "everysec", "appendfsync always"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Parallel()
			node := withSpecValidation(t, testbed.New(t, testbed.Options{Redis: testbed.StartRedis(t, c.setting, c.value)}))
			expectContains(t, node.ExpectStartFailure(), c.requiredSetting)
			node.Restart("--allow-lossy-redis")
			expectDeliveryWorks(t, node)
		})
	}
}

func TestPublishIsAcknowledgedOnlyAfterReplication(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := redistest.Start(t, "--replicaof", "127.0.0.1", strconv.Itoa(primary.Port))
	replica.WaitForSync()
	node := startNodeWith(t, newRedisOptions(primary.URL, primary.Mode, "--wait-replicas", "1"))
	expectDeliveryWorks(t, node)

	replica.Suspend()
	for range 2 { // the retry finds the event stored, and still must not be acknowledged
		node.Post(acme+"/events", newEvent("unconfirmed")).ExpectStatus(http.StatusServiceUnavailable)
	}
	replica.Resume()
	node.Post(acme+"/events", newEvent("unconfirmed")).ExpectStatus(http.StatusOK)

	primary.Kill()
	if err := replica.Client().Do(t.Context(), "REPLICAOF", "NO", "ONE").Err(); err != nil {
		t.Fatal(err)
	}
	node.Redis.URL = replica.URL
	startNodeWith(t, testbed.Options{Redis: node.Redis}).Get(acme + "/events/unconfirmed").ExpectStatus(http.StatusOK)
}

func TestTenantsAreDistributedAcrossCluster(t *testing.T) {
	t.Parallel()
	const tenants, meanTenants = 1000, 1000.0 / 3
	cluster := redistest.StartCluster(t, 3, 0)
	expectContains(t, testbed.New(t, newRedisOptions(cluster.Servers[0].URL, "standalone")).ExpectStartFailure(), "--redis-mode cluster")
	node := startNodeWith(t, newRedisOptions(cluster.URL, cluster.Mode))
	for _, tenant := range makeIDs("customer", tenants) {
		node.Publish(tenant, "order.paid", "{}")
	}
	if listed := len(listAll[object](node, "/v1/tenants?")); listed != tenants {
		t.Errorf("%d tenants are listed", listed)
	}

	for _, server := range cluster.Servers {
		var tenantCount int64
		for _, key := range server.Client().Keys(t.Context(), "*:tenant-uids").Val() {
			tenantCount += server.Client().HLen(t.Context(), key).Val()
		}
		t.Logf("%s stores %d tenants", server.Addr, tenantCount)
		if ratio := float64(tenantCount) / meanTenants; ratio < 0.75 || ratio > 1.25 {
			t.Errorf("%s stores %.2f times the mean tenant count", server.Addr, ratio)
		}
	}
	expectDeliveryWorks(t, node)
}

func TestSlotMigrationBlocksOnlyItsTenants(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	node, receiver := startNodeWith(t, newRedisOptions(cluster.URL, cluster.Mode)), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	mustDo := func(server *redistest.Server, args ...any) any {
		t.Helper()
		response, err := server.Client().Do(t.Context(), args...).Result()
		if err != nil {
			t.Fatal(err)
		}
		return response
	}
	const pattern = "*:subscriptions" // so far only acme's partition has one
	source, target := cluster.Servers[0], cluster.Servers[1]
	if len(source.Client().Keys(t.Context(), pattern).Val()) == 0 {
		source, target = target, source
	}
	slot := mustDo(source, "CLUSTER", "KEYSLOT", source.Client().Keys(t.Context(), pattern).Val()[0])
	mustDo(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", mustDo(source, "CLUSTER", "MYID"))
	mustDo(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", mustDo(target, "CLUSTER", "MYID"))

	node.Post(acme+"/events", newEvent("rejected")).ExpectStatus(http.StatusServiceUnavailable)
	node.Get("/readyz").ExpectStatus(http.StatusOK)
	node.Subscribe("initech", receiver.URL, nil) // which hashes to another partition
	publishEvents(node, "initech", newEvents("during"))
	receiver.WaitForIDs("during")

	mustDo(source, append([]any{"MIGRATE", "127.0.0.1", target.Port, "", 0, 60_000, "KEYS"}, mustDo(source, "CLUSTER", "GETKEYSINSLOT", slot, 1000).([]any)...)...)
	for _, server := range []*redistest.Server{target, source} {
		mustDo(server, "CLUSTER", "SETSLOT", slot, "NODE", mustDo(target, "CLUSTER", "MYID"))
	}
	node.WaitForValue(acme, "name", "acme")
	publishIDs(node, "after")
	receiver.WaitForIDs("after")
	node.Get(acme + "/events/rejected").ExpectStatus(http.StatusNotFound)
}
