package telemetry

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
)

func TestFailureLogIsRateLimited(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		log := &failureLog{logger: zerolog.New(&output)}
		logFailure := func(subscription string) {
			log.logFailure(&dispatcher.Report{Subscription: &webhook.Subscription{Tenant: "acme", ID: subscription}, Event: &webhook.Event{}})
		}
		assertLogCount := func(text string, count int) {
			t.Helper()
			log.mu.Lock()
			defer log.mu.Unlock()
			if actual := strings.Count(output.String(), text); actual != count {
				t.Fatalf("%s is logged %d times, expected %d", text, actual, count)
			}
		}

		for range 1000 {
			logFailure("noisy")
		}
		logFailure("quiet")
		assertLogCount(`"noisy"`, 10)
		assertLogCount(`"quiet"`, 1)
		for i := range 1000 {
			logFailure(strconv.Itoa(i))
		}
		assertLogCount("attempt failed", 200)

		time.Sleep(rateLimitWindow) // on synctest's clock
		synctest.Wait()
		assertLogCount(`"count":1801`, 1)
		logFailure("noisy")
		assertLogCount(`"noisy"`, 11)
		log.endWindow()
		assertLogCount(`"count"`, 1)
	})
}
