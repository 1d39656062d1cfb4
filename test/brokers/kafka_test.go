//go:build brokers

package brokers

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/kafka"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// kafkaCluster has a topic named events with two partitions, and requires mutual TLS and SASL.
type kafkaCluster struct {
	*kfake.Cluster
	t           *testing.T
	certificate *testbed.Certificate
}

func startKafka(t *testing.T) kafkaCluster {
	certificate := testbed.NewCertificate(t)
	cluster := must(kfake.NewCluster(
		kfake.NumBrokers(2), kfake.SeedTopics(2, "events"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", password),
		kfake.Superuser("SCRAM-SHA-256", "app", password), kfake.Superuser("SCRAM-SHA-512", "app", password),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate.Pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: certificate.Roots}),
	))
	t.Cleanup(cluster.Close)
	return kafkaCluster{cluster, t, certificate}
}

func (k kafkaCluster) newProducer(options ...kgo.Opt) *kgo.Client {
	producer := must(kgo.NewClient(append(options,
		kgo.SeedBrokers(k.ListenAddrs()...), kgo.SASL(plain.Auth{User: "app", Pass: password}.AsMechanism()),
		kgo.DialTLSConfig(&tls.Config{RootCAs: k.certificate.Roots, Certificates: []tls.Certificate{k.certificate.Pair}}),
		kgo.DefaultProduceTopic("events"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)...))
	k.t.Cleanup(producer.Close)
	return producer
}

func (k kafkaCluster) produce(producer *kgo.Client, partition int32, bodies ...string) {
	records := make([]*kgo.Record, len(bodies))
	for i, body := range bodies {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(body)}
	}
	expectNoError(k.t, producer.ProduceSync(k.t.Context(), records...).FirstErr())
}

func (k kafkaCluster) newQueue(mechanism string) queue {
	producer := k.newProducer()
	return queue{
		url:   "kafkas://app:" + urlPassword + "@" + strings.Join(k.ListenAddrs(), ",") + "/events?sasl=" + mechanism + formatTLSOptions(k.certificate),
		parse: kafka.Parse,
		send:  func(bodies ...string) { k.produce(producer, 0, bodies...) },
	}
}

func TestKafkaRedelivery(t *testing.T) {
	t.Parallel()
	checkRedelivery(t, startKafka(t).newQueue("scram-sha-256"))
}

func TestKafkaPublishing(t *testing.T) {
	t.Parallel()
	checkPublishing(t, startKafka(t).newQueue("scram-sha-512"), 500, true)
}

func TestKafkaNodesShareTheTopicThroughARedisOutage(t *testing.T) {
	t.Parallel()
	const eventsPerPhase = 50
	k := startKafka(t)
	producer, sentCount := k.newProducer(), 0
	sendEvents := func() {
		for range eventsPerPhase {
			for partition := range int32(2) {
				k.produce(producer, partition, fmt.Sprintf(`{"tenant": "t%d", "type": "n", "data": %d}`, partition, sentCount))
			}
			sentCount++
		}
	}
	first := testbed.Start(t, "--source", k.newQueue("plain").url)
	sendEvents()
	second := first.StartPeer()
	sendEvents()
	must(k.WaitGroupStable(t.Context(), "recapito", 2))
	first.Redis.Kill()
	sendEvents()
	testbed.WaitUntil(t, func() error {
		if !strings.Contains(first.Logs()+second.Logs(), "blocked") {
			return errors.New("no node reports the source as blocked")
		}
		return nil
	})
	first.Redis.Restart()
	expectNoError(t, first.Terminate())
	sendEvents()

	for _, tenant := range []string{"t0", "t1"} {
		feed := second.WaitForValue("/v1/tenants/"+tenant+"/feed?limit=500", "items.#", strconv.Itoa(sentCount))
		for i := range sentCount {
			if data := feed.Int(fmt.Sprintf("items.%d.data", i)); data != i {
				t.Fatalf("event %d of %s has the data %d", i, tenant, data)
			}
		}
	}
}

func TestKafkaDeferredPartitionDoesNotBlockAnother(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	producer, c := k.newProducer(), k.newQueue("plain").connect(t)
	k.produce(producer, 0, "deferred", "later")
	c.readMessages([]string{"deferred", "later"}, "later")
	k.produce(producer, 1, "other")
	c.readMessages([]string{"deferred", "later", "other"}, "later", "other")
	c.waitForBacklog(2)
}

func TestKafkaOverdueRecordsExceedThePublishRate(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	node := testbed.Start(t, "--source", k.newQueue("plain").url)
	node.Do(http.MethodPut, "/v1/tenants/acme", `{"limits": {"publish_rate": {"count": 1, "per": "24h"}}}`).ExpectStatus(http.StatusCreated)
	newRecord := func(tenant string, age time.Duration) *kgo.Record {
		return &kgo.Record{Value: []byte(`{"tenant": "` + tenant + `", "type": "n", "data": 1}`), Timestamp: time.Now().Add(-age)}
	}
	expectNoError(t, k.newProducer().ProduceSync(t.Context(),
		newRecord("acme", source.MaxPublishRateWait), newRecord("acme", source.MaxPublishRateWait), newRecord("acme", 0), newRecord("acme", 0), newRecord("other", 0),
	).FirstErr())
	node.WaitForValue("/v1/tenants/other/feed", "items.#", "1")
	node.WaitForValue("/v1/tenants/acme/feed", "items.#", "3") // two that are overdue, and one with the token
}

func TestKafkaSkipsAbortedTransactionsAndTombstones(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	producer := k.newProducer(kgo.TransactionalID("orders"))
	for _, body := range []string{"aborted", "committed"} {
		expectNoError(t, producer.BeginTransaction())
		expectNoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Key: []byte("tombstone")}).FirstErr())
		k.produce(producer, 0, body)
		expectNoError(t, producer.EndTransaction(t.Context(), body == "committed"))
	}
	c := k.newQueue("plain").connect(t)
	c.readMessages([]string{"committed"}, "committed")
	if messages := must(c.adapter.Read(t.Context(), 100*time.Millisecond)); len(messages) > 0 {
		t.Errorf("read %d more messages, expected none", len(messages))
	}
	c.waitForBacklog(0)
}

func TestKafkaErrors(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	q := k.newQueue("plain")
	for rawURL, expected := range map[string]string{
		"kafka://127.0.0.1:1":                             "the topic is",
		"kafka://app:word-7@127.0.0.1:1/events":           "expected plain, scram-sha-256 or scram-sha-512",
		"kafka://127.0.0.1:1/events?sasl=plain":           "requires a user name and a password",
		strings.Replace(q.url, "kafkas:", "kafka:", 1):    "use kafkas://",
		strings.Replace(q.url, "/events?", "/absent?", 1): "UNKNOWN_TOPIC_OR_PARTITION",
		strings.Replace(q.url, "app:", "app:wrong", 1):    "describe topic events",
		q.url + "&tls_server_name=other.example.com":      "certificate",
	} {
		expectFailure(t, kafka.Parse, rawURL, expected)
	}
	c := q.connect(t)
	k.Close()
	if _, err := c.adapter.MeasureBacklog(t.Context()); err == nil {
		t.Error("MeasureBacklog succeeded, expected it to report that the brokers are down")
	}
}
