package source

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// expiringAdapter returns one message, and then loses its connection, as after an acknowledgement timeout.
type expiringAdapter struct{ Adapter }

func (expiringAdapter) Read(context.Context, time.Duration) ([]Message, error) {
	return []Message{{Identity: "a"}}, nil
}

func (expiringAdapter) Acknowledge(context.Context, []Outcome) error {
	return errors.New("the channel was closed")
}

func (expiringAdapter) Close() {}

type recoveringPublisher struct{ recoversAt time.Time }

func (p recoveringPublisher) PublishMessages(_ context.Context, _ auth.Principal, _ string, messages []webhook.SourceMessage) ([]webhook.MessageResult, error) {
	if time.Now().Before(p.recoversAt) {
		return nil, apperr.New(apperr.Unavailable, "store_unavailable", "the store is unavailable")
	}
	return make([]webhook.MessageResult, len(messages)), nil
}

func TestAnOutageUsesOneRedelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		publisher := recoveringPublisher{recoversAt: time.Now().Add(time.Minute)}
		var connectedAt []time.Time
		connect := func(context.Context) (Adapter, error) {
			if connectedAt = append(connectedAt, time.Now()); len(connectedAt) == 2 {
				cancel()
			}
			return expiringAdapter{}, nil
		}
		Run(ctx, Config{Source: Source{Connect: connect, LimitsRedeliveries: true}, Publisher: publisher, Logger: zerolog.Nop()})
		if len(connectedAt) != 2 || connectedAt[1].Before(publisher.recoversAt) {
			t.Errorf("connected at %v, expected the second connection after %v", connectedAt, publisher.recoversAt)
		}
	})
}
