package compat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const orderData = `{"order": {"total": 10.50, "id": 9007199254740993}, "note": "<crème & brûlée>", "Items": [{"b": 1, "a": null}]}`

// A customer is a tenant with one subscription and its receiver.
type customer struct {
	testbed.Client
	testbed.Subscription
	t                 *testing.T
	tenant            string
	secret            atomic.Pointer[string] // the only secret that the receiver accepts
	remainingFailures atomic.Int32           // number of further verified requests that get a 500 response
}

func newCustomer(t *testing.T, node *testbed.Node, heading string) *customer {
	t.Helper()
	var settings testbed.Object
	if err := json.Unmarshal([]byte(extractCodeBlock(t, "migrating.md", heading, "json")), &settings); err != nil {
		t.Fatal(err)
	}
	c := &customer{Client: node.WithTest(t), t: t, tenant: strings.ReplaceAll(heading, " ", "-")}
	endpoint := testbed.NewReceiver(t)
	endpoint.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if err := verifiers[heading](r, body, *c.secret.Load()); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
		} else if c.remainingFailures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	delete(settings, "url")
	c.Subscription = c.Subscribe(c.tenant, endpoint.URL, settings)
	imported, _ := settings["secret"].(string)
	c.setSecret(imported)
	return c
}

// setSecret configures the receiver with secret, or with the subscription's current public key if it has one.
func (c *customer) setSecret(secret string) {
	c.secret.Store(new(cmp.Or(c.Get(c.Path).ExpectStatus(http.StatusOK).Text("public_key"), secret)))
}

// publishEvent publishes an event and returns its delivery id. The receiver fails the first failureCount attempts.
func (c *customer) publishEvent(failureCount int32) string {
	c.remainingFailures.Store(failureCount)
	event := c.Publish(c.tenant, "order.paid", orderData)
	return c.Get("/v1/tenants/" + c.tenant + "/events/" + event).ExpectStatus(http.StatusOK).Text("deliveries.0.id")
}

// expectDelivery waits until the delivery has status, then compares its attempts' status codes with codes.
func (c *customer) expectDelivery(step, delivery, status string, codes ...int) {
	c.t.Helper()
	response := c.WaitForValue("/v1/tenants/"+c.tenant+"/deliveries/"+delivery, "status", status)
	var actual struct {
		Attempts []struct {
			Number int `json:"number"`
			Code   int `json:"status_code"`
		} `json:"attempts"`
	}
	response.Decode(&actual)
	if len(actual.Attempts) != len(codes) {
		c.t.Fatalf("%s: expected status codes %v in %s", step, codes, response.Body)
	}
	for _, attempt := range actual.Attempts {
		if attempt.Code != codes[attempt.Number-1] {
			c.t.Fatalf("%s: expected status codes %v in %s", step, codes, response.Body)
		}
	}
}

func TestExistingReceiversAcceptEveryKindOfAttempt(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--retry-base", "10ms", "--retry-max-attempts", "2")
	for heading := range verifiers {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			c := newCustomer(t, node, heading)
			c.expectDelivery("a first attempt", c.publishEvent(0), "delivered", 200)
			c.expectDelivery("a retry", c.publishEvent(1), "delivered", 500, 200)

			deadLetter := c.publishEvent(2)
			c.expectDelivery("a dead letter", deadLetter, "dead", 500, 500)
			c.Post("/v1/tenants/"+c.tenant+"/dead-letters/"+deadLetter+"/redrive", nil).ExpectStatus(http.StatusAccepted)
			c.expectDelivery("a redrive", deadLetter, "delivered", 500, 500, 200)

			rotated := c.Post(c.Path+"/secret/rotate", `{}`).ExpectStatus(http.StatusOK).Text("secret")
			c.expectDelivery("in the overlap, with the old secret", c.publishEvent(1), "delivered", 500, 200)
			c.setSecret(rotated)
			c.expectDelivery("in the overlap, with the new secret", c.publishEvent(1), "delivered", 500, 200)
			c.expectDelivery("after the switch", c.publishEvent(0), "delivered", 200)

			// The 401 responses also show that the receiver rejects an invalid signature.
			c.Post(c.Path+"/secret/rotate", `{"overlap":"0s"}`).ExpectStatus(http.StatusOK)
			c.expectDelivery("after an immediate switch", c.publishEvent(0), "dead", 401, 401)
		})
	}
}

func TestReceiverCanRollBackDuringOverlap(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, testbed.Start(t), "Bare hex signature")
	rotated := c.Post(c.Path+"/secret/rotate", `{}`).ExpectStatus(http.StatusOK).Text("secret")
	c.expectDelivery("with the old secret", c.publishEvent(0), "delivered", 200)
	original := c.secret.Load()

	c.setSecret(rotated)
	c.expectDelivery("with the new secret", c.publishEvent(0), "delivered", 200)
	c.secret.Store(original)
	c.expectDelivery("after a rollback", c.publishEvent(0), "delivered", 200)
	c.Post(c.Path+"/secret/rotate", `{}`).ExpectStatus(http.StatusConflict)
}
