package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
)

// Fault classifies why an attempt received no HTTP status.
type Fault int

// Fault values.
const (
	NoFault         Fault = iota // a response was received, with any status
	TimedOut                     // no response before the timeout
	Unreachable                  // DNS, the SSRF guard, the connection, TLS or the token endpoint failed
	ProxyFailed                  // local failure: the proxy is down or rejects this node, or no socket is available
	Interrupted                  // this node cancelled the attempt
	TransformFailed              // the body could not be computed, so nothing was sent
)

// Result is an attempt record plus the inputs of the retry decision.
type Result struct {
	webhook.Attempt
	Fault Fault
	// RetryAfter is the delay from the Retry-After header of the endpoint or the token endpoint, or 0. It may exceed maxRetryAfter.
	RetryAfter time.Duration
}

// Sender sends webhook requests. It is safe for concurrent use.
type Sender struct {
	client         *egress.Client
	defaultTimeout time.Duration
}

// NewSender returns a Sender that applies defaultTimeout to subscriptions without a timeout.
func NewSender(client *egress.Client, defaultTimeout time.Duration) *Sender {
	return &Sender{client: client, defaultTimeout: defaultTimeout}
}

// Test sends event once, like a first delivery attempt, and returns the attempt record.
func (s *Sender) Test(ctx context.Context, sub *webhook.Subscription, event *webhook.Event) webhook.Attempt {
	attempt := s.Send(ctx, sub, event, 1).Attempt
	attempt.StartedAt = attempt.StartedAt.Truncate(time.Millisecond) // the precision of stored attempts
	return attempt
}

// Send makes one attempt, which can take several requests: a rejected OAuth2 token is renewed once, and during a
// secret rotation a failed request is repeated with the other secret. One timeout covers all the requests.
func (s *Sender) Send(ctx context.Context, sub *webhook.Subscription, event *webhook.Event, attemptNumber int) Result {
	started := time.Now()
	timeout := cmp.Or(time.Duration(sub.Timeout), s.defaultTimeout)
	ctx, cancel := egress.WithDeadline(ctx, started.Add(timeout))
	defer cancel()

	call := outboundCall{client: s.client, sub: sub, event: event, attemptNumber: attemptNumber, signedAt: started}
	result, err := call.run(ctx)
	if err != nil {
		result = newErrorResult(ctx, s.client.ClassifyError(err), timeout)
	}
	result.Number, result.URL = attemptNumber, sub.SafeURL()
	result.StartedAt, result.DurationMS = started.UTC(), time.Since(started).Milliseconds()
	return result
}

// outboundCall is the state that the requests of one attempt share.
type outboundCall struct {
	client        *egress.Client
	sub           *webhook.Subscription
	event         *webhook.Event
	attemptNumber int
	signedAt      time.Time

	authorization    string // Authorization header with the most recent OAuth2 token
	useCurrentSecret bool   // during a rotation's overlap; false selects the previous secret
}

func (c *outboundCall) run(ctx context.Context) (result Result, err error) {
	if c.event, err = c.sub.PrepareEvent(c.event); err != nil {
		return Result{Attempt: webhook.Attempt{Error: err.Error()}, Fault: TransformFailed}, nil
	}
	c.useCurrentSecret = c.sub.PrefersCurrentSecret()
	if err = c.authorize(ctx); err != nil {
		return result, err
	}
	result, err = c.post(ctx)
	if c.sub.OAuth2 != nil && isTokenRejection(&result) {
		result, err = c.retryWithRenewedToken(ctx, result)
	}
	if err == nil && !result.Succeeded() && c.sub.OmitsCurrentSecret(c.signedAt) {
		return c.retryWithOtherSecret(ctx, result)
	}
	return result, err
}

func (c *outboundCall) post(ctx context.Context) (Result, error) {
	build := (*webhook.Subscription).NewRequest
	if c.useCurrentSecret {
		build = (*webhook.Subscription).NewRequestWithCurrentSecret
	}
	request, err := build(c.sub, ctx, c.event, c.attemptNumber, c.signedAt)
	if err != nil {
		return Result{}, err
	}
	if c.authorization != "" {
		request.Header["Authorization"] = []string{c.authorization}
	}
	response, err := c.client.Do(request, c.sub) //nolint:bodyclose // readResponse closes it
	if err != nil {
		return Result{}, err
	}
	return readResponse(response, &c.sub.Settings), nil
}

func newErrorResult(ctx context.Context, err error, timeout time.Duration) Result {
	result := Result{Fault: Unreachable, RetryAfter: egress.GetRetryAfter(err)}
	result.Error = egress.DescribeError(err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		result.Fault, result.Error = Interrupted, "the attempt was interrupted by the sender"
	case egress.IsLocalFailure(err):
		result.Fault = ProxyFailed
	case egress.IsTimeout(err):
		result.Fault = TimedOut
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			result.Error += " after " + webhook.Duration(timeout).String()
		}
	}
	return result
}
