// Package sqs is the source that consumes an Amazon SQS queue.
package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/recapito/recapito/internal/lazyregexp"
	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/brokerurl"
)

const (
	defaultVisibilityTimeout = 3 * source.PublishTimeout
	maxVisibilityTimeout     = 12 * time.Hour
)

var (
	getQueuePathPattern = lazyregexp.New(`^[0-9]{12}/[A-Za-z0-9_-]{1,80}(\.fifo)?$`)
	// regionPattern also matches FIPS, dual-stack and VPC endpoints.
	regionPattern = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-[0-9]+)\.`)
)

type config struct {
	url                *brokerurl.URL
	endpoint, queueURL string
	region             string // if empty, the SDK's default
	visibilityTimeout  time.Duration
}

// Parse parses sqs://[KEY_ID:SECRET@]HOST/ACCOUNT/QUEUE[?OPTIONS], which is the queue's URL with another scheme.
func Parse(rawURL string) (source.Source, error) {
	u, err := brokerurl.Parse(rawURL, "region", "visibility_timeout", "tls")
	if err != nil {
		return source.Source{}, err
	}
	if len(u.Hosts) > 1 || !getQueuePathPattern().MatchString(u.Path) {
		return source.Source{}, fmt.Errorf("%s is not a queue's URL; expected one such as sqs://sqs.eu-west-1.amazonaws.com/123456789012/QUEUE", u.Name)
	}
	if (u.User == "") != (u.Password == "") {
		return source.Source{}, errors.New("the credentials are incomplete; expected ACCESS_KEY_ID:SECRET_ACCESS_KEY, or none to use the AWS default credentials")
	}
	c := &config{url: u, region: u.Options.Get("region"), visibilityTimeout: defaultVisibilityTimeout}
	if match := regionPattern.FindStringSubmatch(u.Hosts[0]); match != nil {
		c.region = cmp.Or(c.region, match[1])
	}
	if text := u.Options.Get("visibility_timeout"); text != "" {
		c.visibilityTimeout, err = time.ParseDuration(text)
		if err != nil || c.visibilityTimeout < time.Second || c.visibilityTimeout > maxVisibilityTimeout {
			return source.Source{}, fmt.Errorf("the option visibility_timeout is %.40q; expected a duration from 1s to 12h", text)
		}
	}
	tlsOption := cmp.Or(u.Options.Get("tls"), "true")
	scheme, isValid := map[string]string{"true": "https://", "false": "http://"}[tlsOption]
	if !isValid {
		return source.Source{}, fmt.Errorf("the option tls is %.40q; expected true or false", tlsOption)
	}
	if err := u.CheckTLS(tlsOption == "true", "remove tls=false"); err != nil {
		return source.Source{}, err
	}
	c.endpoint = scheme + u.Hosts[0]
	c.queueURL = c.endpoint + "/" + u.Path
	return source.Source{Name: u.Name, Connect: c.connect, LimitsRedeliveries: true}, nil
}

func (c *config) connect(ctx context.Context) (source.Adapter, error) {
	tlsConfig, err := c.url.LoadTLSConfig()
	if err != nil {
		return nil, err
	}
	options := []func(*awsconfig.LoadOptions) error{awsconfig.WithRegion(c.region), awsconfig.WithLogger(logging.Nop{})}
	if c.url.User != "" {
		options = append(options, awsconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.url.User, c.url.Password, "")))
	}
	awsConfig, err := awsconfig.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if awsConfig.Region == "" {
		return nil, fmt.Errorf("the host %s names no region; set the option region, or AWS_REGION", c.url.Hosts[0])
	}
	// The TLS options apply to the queue's endpoint, and not to the credential providers.
	transport := awshttp.NewBuildableClient().GetTransport()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = tlsConfig, maxConcurrency
	client := awssqs.NewFromConfig(awsConfig, func(o *awssqs.Options) {
		o.BaseEndpoint = &c.endpoint
		o.HTTPClient = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	})
	return &consumer{config: c, client: client, transport: transport, concurrency: 1, receipts: map[string]receipt{}}, nil
}

// wrapError keeps only the first line of an error response. That of a signature error continues with the signed
// headers, which include the session token.
func wrapError(step string, err error) error {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		firstLine, _, _ := strings.Cut(apiErr.ErrorMessage(), "\n")
		return fmt.Errorf("%s: %s: %s", step, apiErr.ErrorCode(), firstLine)
	}
	return fmt.Errorf("%s: %w", step, err)
}
