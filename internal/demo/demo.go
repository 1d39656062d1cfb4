// Package demo implements `recapito demo`. It acts as a publisher and as an unreliable receiver,
// and verifies each step that it prints.
package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/signer"
)

// receivedRequest is a request with a valid signature. Its handler blocks until a status code is sent on responseStatus.
type receivedRequest struct {
	signer.Message
	header         http.Header
	responseStatus chan<- int
}

type scenario struct {
	out      io.Writer
	tenant   client.Tenant
	requests chan receivedRequest
	start    time.Time
}

// Run demonstrates a delivery, a retry, a dead letter and its redrive. The service must allow deliveries to loopback.
func Run(ctx context.Context, service client.Config, out io.Writer) error {
	api, err := client.New(service)
	if err != nil {
		return err
	}
	s := &scenario{out: out, tenant: api.Tenant("acme"), requests: make(chan receivedRequest), start: time.Now()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	subscription, err := s.tenant.CreateSubscription(ctx, client.NewSubscription{Settings: client.Settings{
		URL:   "http://" + listener.Addr().String() + "/webhooks",
		Retry: client.RetryPolicy{Base: client.Duration(400 * time.Millisecond), MaxAttempts: 3},
	}})
	if err != nil {
		return err
	}
	verifier := signer.Verifier{Secrets: []string{subscription.Secret}}
	receiver := &http.Server{Handler: verifier.Middleware(http.HandlerFunc(s.handleRequest)), ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = receiver.Serve(listener) }()
	defer receiver.Close()
	fmt.Fprintf(out, "Created a subscription to %s in tenant acme, with at most 3 attempts for each event.\n", subscription.URL)

	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"A signed delivery", s.showDelivery},
		{"A retry", s.showRetry},
		{"A dead letter", s.showDeadLetter},
		{"A redrive after the receiver recovers", s.showRedrive},
	} {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d of the demo failed: %w", i+1, err)
		}
	}
	fmt.Fprintln(out, "\nAll three events were delivered. To run the service: recapito serve")
	return nil
}

func (s *scenario) showDelivery(ctx context.Context) error {
	id, err := s.publishEvent(ctx, "order.paid")
	if err != nil {
		return err
	}
	request, err := s.respondToAttempt(ctx, id, 1, http.StatusOK)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "%9sX-Webhook-Signature: %s\n%9[1]s%[3]s\n", "", request.header.Get("X-Webhook-Signature"), request.Body)
	return s.waitForStatus(ctx, id, client.Delivered)
}

func (s *scenario) showRetry(ctx context.Context) error {
	return s.publishAndRespond(ctx, "order.shipped", client.Delivered, http.StatusBadGateway, http.StatusOK)
}

func (s *scenario) showDeadLetter(ctx context.Context) error {
	const failureStatus = http.StatusInternalServerError
	return s.publishAndRespond(ctx, "order.refunded", client.Dead, failureStatus, failureStatus, failureStatus)
}

func (s *scenario) showRedrive(ctx context.Context) error {
	deadLetters, err := client.Collect(s.tenant.DeadLetters(ctx, client.DeadLetterFilter{}))
	if err != nil {
		return err
	}
	if len(deadLetters) != 1 {
		return fmt.Errorf("got %d dead letters, expected 1", len(deadLetters))
	}
	deadLetter := deadLetters[0]
	s.logf("the dead letter's last error: %s", deadLetter.LastError)
	if err := s.tenant.Redrive(ctx, deadLetter.ID); err != nil {
		return err
	}
	s.logf("redriven")
	if _, err := s.respondToAttempt(ctx, deadLetter.EventID, deadLetter.AttemptCount+1, http.StatusOK); err != nil {
		return err
	}
	return s.waitForStatus(ctx, deadLetter.EventID, client.Delivered)
}

// publishAndRespond publishes an event, responds to its attempts with statuses, and waits for finalStatus.
func (s *scenario) publishAndRespond(ctx context.Context, eventType string, finalStatus client.DeliveryStatus, statuses ...int) error {
	id, err := s.publishEvent(ctx, eventType)
	if err != nil {
		return err
	}
	for i, status := range statuses {
		if _, err := s.respondToAttempt(ctx, id, i+1, status); err != nil {
			return err
		}
	}
	return s.waitForStatus(ctx, id, finalStatus)
}

func (s *scenario) publishEvent(ctx context.Context, eventType string) (id string, err error) {
	receipt, err := s.tenant.Publish(ctx, client.NewEvent{Type: eventType, Data: []byte(`{"order":42}`)})
	if err == nil {
		s.logf("published %s as %s; it is on disk", eventType, receipt.ID)
	}
	return receipt.ID, err
}

func (s *scenario) handleRequest(w http.ResponseWriter, r *http.Request) {
	message, _ := signer.FromContext(r.Context())
	responseStatus := make(chan int)
	select {
	case s.requests <- receivedRequest{message, r.Header, responseStatus}:
		w.WriteHeader(<-responseStatus)
	case <-r.Context().Done():
	}
}

// respondToAttempt responds to the next request with status, and checks that it has the expected event id and attempt number.
func (s *scenario) respondToAttempt(ctx context.Context, id string, attempt, status int) (receivedRequest, error) {
	select {
	case <-ctx.Done():
		return receivedRequest{}, fmt.Errorf("attempt %d did not arrive with a valid signature: %w", attempt, ctx.Err())
	case request := <-s.requests:
		request.responseStatus <- status
		if number := request.header.Get("X-Webhook-Attempt"); request.ID != id || number != strconv.Itoa(attempt) {
			return request, fmt.Errorf("received attempt %s of %s, expected attempt %d of %s", number, request.ID, attempt, id)
		}
		s.logf("attempt %d received, signature verified; the receiver returns %d %s", attempt, status, http.StatusText(status))
		return request, nil
	}
}

// waitForStatus polls until the only delivery of event id has the expected status.
func (s *scenario) waitForStatus(ctx context.Context, id string, expected client.DeliveryStatus) error {
	for {
		event, err := s.tenant.Event(ctx, id)
		if err != nil {
			return fmt.Errorf("the delivery did not become %s: %w", expected, err)
		}
		if len(event.Deliveries) == 1 && event.Deliveries[0].Status == expected {
			s.logf("its status is now %q", expected)
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *scenario) logf(format string, args ...any) {
	fmt.Fprintf(s.out, "  %4.2fs  %s\n", time.Since(s.start).Seconds(), fmt.Sprintf(format, args...))
}
