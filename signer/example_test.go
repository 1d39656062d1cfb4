package signer_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/recapito/recapito/signer"
)

func ExampleVerifier_Middleware() {
	const secret = "correct horse battery staple"

	verifier := signer.Verifier{Secrets: []string{secret}}
	handler := verifier.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		message, _ := signer.FromContext(r.Context())
		fmt.Printf("store %s: %s\n", message.ID, message.Body)
	}))

	// This is what Recapito sends.
	body := `{"data":{"order":42},"id":"evt_1"}`
	request := httptest.NewRequest(http.MethodPost, "/webhooks", strings.NewReader(body))
	request.Header.Set("X-Webhook-Id", "evt_1")
	request.Header.Set("X-Webhook-Signature", signer.Sign(signer.Timestamped, signer.Message{Timestamp: time.Now(), Body: []byte(body)}, []byte(secret)))
	handler.ServeHTTP(httptest.NewRecorder(), request)
	// Output: store evt_1: {"data":{"order":42},"id":"evt_1"}
}

func ExampleVerifier_Verify() {
	header := http.Header{}
	header.Set("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek")
	header.Set("webhook-timestamp", "1614265330")
	header.Set("webhook-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")

	verifier := signer.Verifier{Scheme: signer.Standard, Secrets: []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}}
	message, err := verifier.Verify(header, []byte(`{"test": 2432232314}`))
	if errors.Is(err, signer.ErrStale) {
		fmt.Println("valid, but signed in", message.Timestamp.UTC().Year())
	}
	// Output: valid, but signed in 2021
}

func ExampleSign() {
	key, err := signer.GitHub.Key("It's a Secret to Everybody", signer.TextSecret)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signer.GitHub.Headers().Signature)
	fmt.Println(signer.Sign(signer.GitHub, signer.Message{Body: []byte("Hello, World!")}, key))
	// Output:
	// X-Hub-Signature-256
	// sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17
}
