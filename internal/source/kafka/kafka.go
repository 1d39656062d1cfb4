// Package kafka is the source that consumes a Kafka topic in a consumer group.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/recapito/recapito/internal/lazyregexp"
	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/brokerurl"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	defaultGroup = "recapito"
	// sessionTimeout is how long the partitions of a crashed node wait for another node.
	sessionTimeout = 15 * time.Second
	// requestRetryTimeout is short, because the source's loop retries too, and reports the outage.
	requestRetryTimeout = 3 * time.Second
)

var getTopicPattern = lazyregexp.New(`^[A-Za-z0-9._-]{1,249}$`)

type config struct {
	url          *brokerurl.URL
	topic, group string
	usesTLS      bool
	mechanisms   []sasl.Mechanism // none or one
}

// Parse parses kafka://[USER:PASSWORD@]BROKER[,BROKER...]/TOPIC[?OPTIONS], or kafkas:// for TLS.
func Parse(rawURL string) (source.Source, error) {
	u, err := brokerurl.Parse(rawURL, "group", "sasl")
	if err != nil {
		return source.Source{}, err
	}
	if !getTopicPattern().MatchString(u.Path) {
		return source.Source{}, fmt.Errorf("the topic is %.40q; expected a URL such as kafka://broker:9092/TOPIC, with a topic of A-Z, a-z, 0-9 and . _ -", u.Path)
	}
	c := &config{url: u, topic: u.Path, group: cmp.Or(u.Options.Get("group"), defaultGroup), usesTLS: u.Scheme == "kafkas"}
	c.mechanisms, err = selectMechanisms(u)
	if err := cmp.Or(err, u.CheckTLS(c.usesTLS, "use kafkas://")); err != nil {
		return source.Source{}, err
	}
	return source.Source{Name: u.Name, Connect: c.connect}, nil
}

func selectMechanisms(u *brokerurl.URL) ([]sasl.Mechanism, error) {
	switch name := u.Options.Get("sasl"); {
	case name == "" && u.User == "" && u.Password == "":
		return nil, nil
	case u.User == "" || u.Password == "":
		return nil, errors.New("SASL requires a user name and a password, as in kafkas://USER:PASSWORD@broker:9093/TOPIC?sasl=scram-sha-512")
	case name == "plain":
		return []sasl.Mechanism{plain.Auth{User: u.User, Pass: u.Password}.AsMechanism()}, nil
	case name == "scram-sha-256":
		return []sasl.Mechanism{scram.Auth{User: u.User, Pass: u.Password}.AsSha256Mechanism()}, nil
	case name == "scram-sha-512":
		return []sasl.Mechanism{scram.Auth{User: u.User, Pass: u.Password}.AsSha512Mechanism()}, nil
	default:
		return nil, fmt.Errorf("the option sasl is %.40q; with credentials, expected plain, scram-sha-256 or scram-sha-512", name)
	}
}

func (c *config) connect(ctx context.Context) (source.Adapter, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.url.ListAddresses("9092")...), kgo.SASL(c.mechanisms...), kgo.ClientID("recapito"), kgo.RetryTimeout(requestRetryTimeout),
		kgo.ConsumeTopics(c.topic), kgo.ConsumerGroup(c.group), kgo.SessionTimeout(sessionTimeout),
		// A partition is not revoked between Read and Acknowledge, so two nodes never publish it at once.
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		// Transaction markers are kept to commit their offsets, which would otherwise count as a backlog.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		// A resumed partition waits for the fetch that is in flight.
		kgo.FetchMaxBytes(webhook.MaxBatchBytes / 2), kgo.FetchMaxWait(partitionRetryDelay),
	}
	if c.usesTLS {
		tlsConfig, err := c.url.LoadTLSConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("configure the Kafka client: %w", err)
	}
	consumer := &consumer{config: c, client: client}
	if consumer.clusterID, _, err = consumer.describeTopic(ctx); err != nil {
		consumer.Close()
		return nil, err
	}
	return consumer, nil
}
