package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/signer"
)

// Register an endpoint, publish an event, and verify the delivery's signature.
func Example() {
	ctx := context.Background()
	recapito, err := client.New(client.Config{URL: os.Getenv("RECAPITO_URL"), APIKey: os.Getenv("RECAPITO_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	acme := recapito.Tenant("acme")

	const secret = "a secret shared with the endpoint"
	received := make(chan string, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- fmt.Sprint(r.Header.Get("X-Webhook-Type"), " has a valid signature: ", signer.Verify(r.Header, body, secret) == nil)
	}))

	if _, err := acme.CreateSubscription(ctx, client.NewSubscription{
		Secret:   secret,
		Settings: client.Settings{URL: endpoint.URL, EventTypes: []string{"order.*"}},
	}); err != nil {
		log.Fatal(err)
	}
	if _, err := acme.Publish(ctx, client.NewEvent{Type: "order.paid", Data: []byte(`{"order": 42}`)}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-received)
	endpoint.Close()
	// Output: order.paid has a valid signature: true
}

// Custom event ids make a batch idempotent, even across processes.
func ExampleTenant_PublishBatch() {
	recapito, err := client.New(client.Config{URL: os.Getenv("RECAPITO_URL"), APIKey: os.Getenv("RECAPITO_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	outbox := []client.NewEvent{
		{ID: "paid-42", Type: "order.paid", Data: []byte(`{"order": 42}`)},
		{ID: "paid-43", Type: "order.paid", Data: []byte(`{"order": 43}`)},
		{ID: "paid-42", Type: "order.paid", Data: []byte(`{"order": 42}`)},
	}
	receipts, err := recapito.Tenant("globex").PublishBatch(context.Background(), outbox)
	if err != nil {
		log.Fatal(err)
	}
	for _, receipt := range receipts {
		fmt.Println(receipt.ID, "duplicate:", receipt.Duplicate)
	}
	// Output:
	// paid-42 duplicate: false
	// paid-43 duplicate: false
	// paid-42 duplicate: true
}

// Read every event once and in order, and wait for more.
func ExampleTenant_Follow() {
	ctx := context.Background()
	recapito, err := client.New(client.Config{URL: os.Getenv("RECAPITO_URL"), APIKey: os.Getenv("RECAPITO_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	initech := recapito.Tenant("initech")
	if _, err := initech.Publish(ctx, client.NewEvent{Type: "invoice.sent", Data: []byte(`{"total": 1.10}`)}); err != nil {
		log.Fatal(err)
	}

	for page, err := range initech.Follow(ctx, client.FeedStart) {
		if err != nil {
			log.Fatal(err)
		}
		for _, event := range page.Events {
			fmt.Println(event.Type, string(event.Data))
		}
		break // A real consumer persists page.Cursor here and continues.
	}
	// Output: invoice.sent {"total": 1.10}
}

func ExampleError() {
	recapito, err := client.New(client.Config{URL: os.Getenv("RECAPITO_URL"), APIKey: os.Getenv("RECAPITO_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	_, err = recapito.Tenant("acme").Publish(context.Background(), client.NewEvent{Type: "order paid", Data: []byte(`{}`)})

	fmt.Println(errors.Is(err, client.ErrInvalid), client.Temporary(err))
	if apiErr, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(apiErr.Status, apiErr.Code, apiErr.Field)
	}
	// Output:
	// true false
	// 422 invalid_field type
}
