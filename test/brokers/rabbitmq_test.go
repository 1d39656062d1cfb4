//go:build brokers

package brokers

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/recapito/recapito/internal/source/rabbitmq"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

type rabbitServer struct {
	address, tlsAddress string
	certificate         *testbed.Certificate
}

const rabbitUser = "app"

// findRabbitMQ prefers Debian's script to its wrapper on PATH, which requires root and uses the system's directories.
func findRabbitMQ(t *testing.T) string {
	if path, err := exec.LookPath("/usr/lib/rabbitmq/bin/rabbitmq-server"); err == nil {
		return path
	}
	return testbed.RequireProgram(t, "rabbitmq-server")
}

func startRabbitMQ(t *testing.T) rabbitServer {
	s, dir := rabbitServer{certificate: testbed.NewCertificate(t)}, t.TempDir()
	s.address, _ = reserveAddress(t)
	s.tlsAddress, _ = reserveAddress(t)
	_, distributionPort := reserveAddress(t)
	// Erlang would otherwise start epmd as a daemon on all interfaces.
	epmdAddress, epmdPort := reserveAddress(t)
	startServer(t, exec.Command(testbed.RequireProgram(t, "epmd"), "-address", "127.0.0.1", "-port", epmdPort), epmdAddress)

	config := fmt.Sprintf(`[{rabbit, [
		{tcp_listeners, [{"127.0.0.1", %s}]}, {ssl_listeners, [{"127.0.0.1", %s}]},
		{ssl_options, [{cacertfile, %[3]q}, {certfile, %[3]q}, {keyfile, %q}, {verify, verify_peer}]},
		{auth_mechanisms, ['PLAIN', 'EXTERNAL']}, {ssl_cert_login_from, common_name},
		{default_user, <<%q>>}, {default_pass, <<%q>>}]}].`,
		strings.TrimPrefix(s.address, "127.0.0.1:"), strings.TrimPrefix(s.tlsAddress, "127.0.0.1:"), s.certificate.CertFile, s.certificate.KeyFile, rabbitUser, password)
	expectNoError(t, os.WriteFile(filepath.Join(dir, "rabbitmq.config"), []byte(config), 0o600))
	expectNoError(t, os.WriteFile(filepath.Join(dir, "plugins"), []byte("[rabbitmq_auth_mechanism_ssl]."), 0o600))
	cmd := exec.Command(findRabbitMQ(t))
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8", "ERL_EPMD_PORT=" + epmdPort,
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT=" + distributionPort, "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + dir, "RABBITMQ_MNESIA_BASE=" + dir,
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.config"), "RABBITMQ_CONF_ENV_FILE=" + os.DevNull,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RUNNING_UNDER_SYSTEMD=true", // makes the script exec Erlang, which then gets the parent-death signal
	}
	startServer(t, cmd, s.tlsAddress)
	return s
}

// issueClientCertificate returns the file of a certificate for rabbitUser, with the server's key.
// Erlang rejects a self-signed client certificate, even a trusted one.
func (s rabbitServer) issueClientCertificate(t *testing.T) (path string) {
	issuer := s.certificate.Pair
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rabbitUser}, NotAfter: issuer.Leaf.NotAfter}
	encoded := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, issuer.Leaf.PublicKey, issuer.PrivateKey))
	path = filepath.Join(t.TempDir(), "client.pem")
	expectNoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}), 0o600))
	return path
}

func (s rabbitServer) openChannel(t *testing.T) *amqp.Channel {
	connection := must(amqp.Dial("amqp://" + rabbitUser + ":" + urlPassword + "@" + s.address))
	t.Cleanup(func() { _ = connection.Close() })
	channel := must(connection.Channel())
	expectNoError(t, channel.Confirm(false))
	return channel
}

// newQueue declares a queue whose messages get their message_id from newID.
func (s rabbitServer) newQueue(t *testing.T, name string, arguments amqp.Table, newID func() string) queue {
	channel := s.openChannel(t)
	must(channel.QueueDeclare(name, true, false, false, false, arguments))
	return queue{
		url:   "amqp://" + rabbitUser + ":" + urlPassword + "@" + s.address + "?queue=" + name,
		parse: rabbitmq.Parse,
		send: func(bodies ...string) {
			var confirmation *amqp.DeferredConfirmation
			for _, body := range bodies {
				confirmation = must(channel.PublishWithDeferredConfirm("", name, false, false, amqp.Publishing{MessageId: newID(), Body: []byte(body)}))
			}
			if !confirmation.Wait() {
				t.Fatal("RabbitMQ rejected a message")
			}
		},
	}
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	s := startRabbitMQ(t)

	t.Run("redelivery over TLS", func(t *testing.T) {
		t.Parallel()
		q := s.newQueue(t, "redelivery", nil, webhook.NewID)
		q.url = strings.NewReplacer("amqp:", "amqps:", s.address, s.tlsAddress).Replace(q.url) + "&tls_ca=" + s.certificate.CertFile
		checkRedelivery(t, q)
	})

	t.Run("publishing through the second host", func(t *testing.T) {
		t.Parallel()
		q := s.newQueue(t, "publishing", nil, webhook.NewID)
		unusedAddress, _ := reserveAddress(t)
		q.url = strings.Replace(q.url, s.address, unusedAddress+","+s.address, 1)
		checkPublishing(t, q, 500, true)
	})

	t.Run("retries do not count towards the delivery limit", func(t *testing.T) {
		t.Parallel()
		q := s.newQueue(t, "quorum", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}, func() string { return "" })
		q.send("a")
		c := q.connect(t)
		identity := c.readMessages([]string{"a"})[0]
		for range 3 {
			if retried := c.readMessages([]string{"a"})[0]; retried != identity {
				t.Errorf("the identity changed from %q to %q", identity, retried)
			}
		}
	})

	t.Run("a client certificate authenticates", func(t *testing.T) {
		t.Parallel()
		q := s.newQueue(t, "external", nil, webhook.NewID)
		q.url = "amqps://" + s.tlsAddress + "/%2F?queue=external&tls_ca=" + s.certificate.CertFile + "&tls_key=" + s.certificate.KeyFile + "&tls_cert=" + s.issueClientCertificate(t)
		q.send("a")
		q.connect(t).readMessages([]string{"a"}, "a")
	})

	t.Run("errors", func(t *testing.T) {
		t.Parallel()
		q := s.newQueue(t, "errors", nil, webhook.NewID)
		for rawURL, expected := range map[string]string{
			"amqp://" + s.address: "the option queue is missing",
			q.url + "-absent":     "NOT_FOUND",
			strings.Replace(q.url, urlPassword, "word-7", 1):      "username or password",
			strings.Replace(q.url, "?", "/absent?", 1):            "vhost",
			"amqps://a:word-7@" + s.tlsAddress + "/?queue=errors": "certificate",
		} {
			expectFailure(t, rabbitmq.Parse, rawURL, expected)
		}
		c := q.connect(t)
		must(s.openChannel(t).QueueDelete("errors", false, false, false))
		if _, err := c.adapter.Read(t.Context(), time.Minute); !strings.Contains(fmt.Sprint(err), "may have been deleted") {
			t.Errorf("got %v, expected an error about the deleted queue", err)
		}
	})
}
