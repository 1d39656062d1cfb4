package api_test

import (
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// seedInvalidMessage adds a message that a retry publishes, and returns its id.
func (n *node) seedInvalidMessage() string {
	return n.addInvalidMessage(`{"tenant":"acme","type":"a","data":1}`)
}

func (n *node) addInvalidMessage(body string) string {
	message := webhook.InvalidMessage{
		ID: webhook.NewID(), Source: "postgres://db:5432/shop", Size: len(body), RejectedAt: time.Now().UTC(),
		Error: webhook.MessageError{Code: "invalid_field", Detail: "data is invalid"}, SourceMessage: webhook.SourceMessage{Body: []byte(body)},
	}
	if _, err := n.store.AddInvalidMessages(n.t.Context(), []webhook.InvalidMessage{message}); err != nil {
		n.t.Fatal(err)
	}
	return message.ID
}

func TestInvalidMessageKeepsItsBytes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for body, expected := range map[string][2]string{"": {"body", ""}, "<é>\x00": {"body", "<é>\x00"}, "\xff\xfe": {"body_base64", "//4="}} {
		path := "/v1/invalid-messages/" + n.addInvalidMessage(body)
		n.Post(path+"/retry", nil).ExpectStatus(400)
		if got := n.Get(path).ExpectStatus(200).Value(expected[0]); got != expected[1] {
			t.Errorf("%s of %q is %q; expected %q", expected[0], body, got, expected[1])
		}
	}
	if count := n.Get("/v1/status").Int("invalid_messages"); count != 3 {
		t.Errorf("invalid_messages is %d; expected 3", count)
	}
}
