// Package rabbitmq is the source that consumes a RabbitMQ queue over AMQP 0-9-1.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/brokerurl"
	"github.com/recapito/recapito/internal/webhook"
)

// hostTimeout leaves time for the URL's other hosts.
const hostTimeout = 10 * time.Second

type config struct {
	url         *brokerurl.URL
	name, queue string
	usesTLS     bool
}

// Parse parses amqp://[USER:PASSWORD@]HOST[,HOST...][/VHOST]?queue=QUEUE[&OPTIONS], or amqps:// for TLS.
func Parse(rawURL string) (source.Source, error) {
	u, err := brokerurl.Parse(rawURL, "queue")
	if err != nil {
		return source.Source{}, err
	}
	c := &config{url: u, queue: u.Options.Get("queue"), usesTLS: u.Scheme == "amqps"}
	if c.queue == "" {
		return source.Source{}, errors.New("the option queue is missing; expected a URL such as amqp://USER:PASSWORD@host/VHOST?queue=QUEUE")
	}
	if err := u.CheckTLS(c.usesTLS, "use amqps://"); err != nil {
		return source.Source{}, err
	}
	c.name = u.Name + "?queue=" + url.QueryEscape(c.queue)
	return source.Source{Name: c.name, Connect: c.connect, LimitsRedeliveries: true}, nil
}

// connect tries the hosts in order.
func (c *config) connect(ctx context.Context) (source.Adapter, error) {
	defaultPort := "5672"
	if c.usesTLS {
		defaultPort = "5671"
	}
	var firstErr error
	for _, address := range c.url.ListAddresses(defaultPort) {
		consumer, err := c.connectTo(ctx, address)
		if err == nil {
			return consumer, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

func (c *config) connectTo(ctx context.Context, address string) (*consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	tlsConfig, err := c.url.LoadTLSConfig()
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	consumer := &consumer{config: c, socket: socket, connectionID: webhook.NewID()}
	defer consumer.closeSocketOnCancel(ctx)()

	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("recapito")
	consumer.connection, err = amqp.DialConfig((&url.URL{Scheme: c.url.Scheme, Host: address}).String(), amqp.Config{
		SASL: []amqp.Authentication{c.selectAuthentication()}, Vhost: cmp.Or(c.url.Path, "/"), TLSClientConfig: tlsConfig, Properties: properties,
		Dial: func(string, string) (net.Conn, error) { return socket, nil },
	})
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	if err := consumer.subscribe(); err != nil {
		consumer.Close()
		return nil, fmt.Errorf("consume queue %s: %w", c.queue, err)
	}
	return consumer, nil
}

func (c *config) selectAuthentication() amqp.Authentication {
	switch {
	case c.url.User != "":
		return &amqp.PlainAuth{Username: c.url.User, Password: c.url.Password}
	case c.url.HasClientCertificate():
		return &amqp.ExternalAuth{}
	default: // RabbitMQ's default user, which it accepts only from loopback
		return &amqp.PlainAuth{Username: "guest", Password: "guest"}
	}
}
