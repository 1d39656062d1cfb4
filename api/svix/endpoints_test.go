package svix

import (
	"testing"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

func TestRetryCompletesInterruptedStatusChange(t *testing.T) {
	t.Parallel()
	interrupted := service.Subscription{SubscriptionState: webhook.SubscriptionState{Status: webhook.Active}, SkipsEvents: true}
	for _, shouldDisable := range []bool{true, false} {
		if !needsStatusChange(interrupted, shouldDisable) {
			t.Errorf("disabled: %t changes nothing; expected it to complete the change", shouldDisable)
		}
	}
}
