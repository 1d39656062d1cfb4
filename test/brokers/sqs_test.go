//go:build brokers

package brokers

import (
	"cmp"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/recapito/recapito/internal/source/sqs"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

var awsEnv = []string{
	"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	"AWS_ACCESS_KEY_ID=environment-key", "AWS_SECRET_ACCESS_KEY=test", "AWS_SESSION_TOKEN=token-word-7",
}

// newSQSQueue creates a queue on the moto server at address. A FIFO queue has one message group.
// attributes alternates between names and values.
func newSQSQueue(t *testing.T, address, name string, attributes ...string) queue {
	client := awssqs.New(awssqs.Options{Region: "eu-west-1", BaseEndpoint: aws.String("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	isFIFO, input := strings.HasSuffix(name, ".fifo"), &awssqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{}}
	for pair := range slices.Chunk(attributes, 2) {
		input.Attributes[pair[0]] = pair[1]
	}
	if isFIFO {
		input.Attributes["FifoQueue"] = "true"
	}
	queueURL := must(client.CreateQueue(t.Context(), input)).QueueUrl
	return queue{
		url:   "sqs://" + address + "/123456789012/" + name + "?region=eu-west-1&tls=false",
		parse: sqs.Parse,
		send: func(bodies ...string) {
			for chunk := range slices.Chunk(bodies, 10) {
				entries := make([]types.SendMessageBatchRequestEntry, len(chunk))
				for i, body := range chunk {
					entries[i] = types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: &body}
					if isFIFO {
						entries[i].MessageGroupId, entries[i].MessageDeduplicationId = aws.String("group"), aws.String(webhook.NewID())
					}
				}
				must(client.SendMessageBatch(t.Context(), &awssqs.SendMessageBatchInput{QueueUrl: queueURL, Entries: entries}))
			}
		},
	}
}

func TestSQS(t *testing.T) {
	t.Parallel()
	address, port := reserveAddress(t)
	startServer(t, exec.Command(testbed.RequireProgram(t, cmp.Or(os.Getenv("RECAPITO_TEST_MOTO_SERVER"), "moto_server")), "--host", "127.0.0.1", "--port", port), address)

	t.Run("redelivery over TLS", func(t *testing.T) {
		t.Parallel()
		certificate := testbed.NewCertificate(t)
		proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
		proxy.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Pair}}
		proxy.StartTLS()
		t.Cleanup(proxy.Close)
		q := newSQSQueue(t, address, "redelivery")
		q.url = "sqs://" + proxy.Listener.Addr().String() + "/123456789012/redelivery?region=eu-west-1&visibility_timeout=2s&tls_ca=" + certificate.CertFile
		checkRedelivery(t, q)
	})

	t.Run("retries do not count towards maxReceiveCount", func(t *testing.T) {
		t.Parallel()
		deadLetters := newSQSQueue(t, address, "dead-letters")
		q := newSQSQueue(t, address, "redrive", "RedrivePolicy", `{"deadLetterTargetArn": "arn:aws:sqs:eu-west-1:123456789012:dead-letters", "maxReceiveCount": 1}`)
		q.url += "&visibility_timeout=6s"
		q.send("a")
		c := q.connect(t)
		for range 8 { // a second apart, which exceeds the visibility timeout
			c.readMessages([]string{"a"})
		}
		q.send("b")
		c.readMessages([]string{"a", "b"}, "a", "b")
		c.waitForBacklog(0)
		deadLetters.connect(t).waitForBacklog(0)
	})

	t.Run("publishing from a standard queue", func(t *testing.T) {
		t.Parallel()
		checkPublishing(t, newSQSQueue(t, address, "standard"), 50, false)
	})

	t.Run("publishing from a FIFO queue", func(t *testing.T) {
		t.Parallel()
		q := newSQSQueue(t, address, "ordered.fifo")
		q.url = strings.Replace(q.url, "://", "://key:"+urlPassword+"@", 1)
		checkPublishing(t, q, 25, true)
	})

	t.Run("errors", func(t *testing.T) {
		t.Parallel()
		queueURL := "sqs://" + address + "/123456789012/absent?tls=false"
		for rawURL, expected := range map[string]string{
			"sqs://" + address + "/absent":      "is not a queue's URL",
			queueURL:                            "names no region",
			queueURL + "&visibility_timeout=30": "expected a duration",
			queueURL + "&region=eu-west-1":      "does not exist",
		} {
			expectFailure(t, sqs.Parse, rawURL, expected)
		}
	})
}

// moto does not check signatures, so this server reports which key signed the request.
func TestSQSCredentials(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"__type": "SignatureDoesNotMatch", "message": "`+r.Header.Get("Authorization")+`\n\nx-amz-security-token:`+r.Header.Get("X-Amz-Security-Token")+`"}`)
	}))
	defer server.Close()
	queueURL := server.Listener.Addr().String() + "/123456789012/events?region=eu-west-1&tls=false"
	expectFailure(t, sqs.Parse, "sqs://"+queueURL, "Credential=environment-key/")
	expectFailure(t, sqs.Parse, "sqs://url-key:"+urlPassword+"@"+queueURL, "Credential=url-key/")
}
