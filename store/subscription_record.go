package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// subscriptionRecord is a subscription as the scripts return it.
type subscriptionRecord struct {
	SubscriptionWithState
	uid, version string
	newest       int64 // the highest sequence number for which it has a delivery
	ciphertext   []byte
}

func (s *Store) decodeSubscription(row redisconn.Reply, err error) (*subscriptionRecord, error) {
	if err != nil {
		return new(subscriptionRecord), err
	}
	var state struct {
		UID            string                 `json:"uid"`
		Version        string                 `json:"version"`
		Status         int                    `json:"status"`
		Health         int                    `json:"health"`
		Pending        int                    `json:"pending"`
		Dead           int                    `json:"dead"`
		Newest         int64                  `json:"newest"`
		LastSuccessAt  int64                  `json:"last_success_at"`
		HeldUntil      int64                  `json:"held_until"`
		LastError      string                 `json:"last_error"`
		DisabledReason webhook.DisabledReason `json:"disabled_reason"`
		DisabledAt     int64                  `json:"disabled_at"`
	}
	if err := json.Unmarshal([]byte(row.Text(0)), &state, jsontext.AllowInvalidUTF8(true)); err != nil {
		return new(subscriptionRecord), fmt.Errorf("decode a subscription's state: %w", err)
	}
	d := &subscriptionRecord{uid: state.UID, version: state.Version, newest: state.Newest, ciphertext: []byte(row.Text(1))}
	d.SubscriptionState = webhook.SubscriptionState{
		Status: record.SubscriptionStatuses[state.Status], DisabledReason: state.DisabledReason, DisabledAt: record.FromMillis(state.DisabledAt),
		Health: webhook.Health{
			State: record.HealthStates[state.Health], Pending: state.Pending, Dead: state.Dead,
			LastSuccessAt: record.FromMillis(state.LastSuccessAt), LastError: state.LastError, HeldUntil: record.FromMillis(state.HeldUntil),
		},
	}
	definition, err := s.decryptCached(d.uid, d.version, d.ciphertext)
	if err != nil {
		return d, err
	}
	d.Subscription = definition.Subscription
	return d, nil
}

func dropInternalFields(d *subscriptionRecord, err error) (SubscriptionWithState, error) {
	return d.SubscriptionWithState, err
}

// sortedBase64 preserves the sort order of its input.
var sortedBase64 = base64.NewEncoding("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz")

// The UID's 48 bits start with the microsecond, so that subscriptions created in one millisecond are listed in order.
func newSubscriptionUID() string {
	const randomBits = 38
	micros := time.Now().UnixMicro() % 1000
	return sortedBase64.EncodeToString(record.Encoder(nil).Uint(6, micros<<randomBits|rand.Int64N(1<<randomBits)))
}

// saveTarget identifies the record that saveSubscription writes.
type saveTarget struct {
	uid              string
	previousVersion  string                    // empty to create the subscription
	state            webhook.SubscriptionState // the initial state, if not active
	isImportedUID    bool                      // the UID comes from an export
	endsHold         bool                      // the URL has changed
	ignoresTombstone bool                      // an import restores a deleted subscription
	ignoresQuotas    bool                      // an import skips the checks of maxFilterSizes and the tenant's limits.subscriptions
}

func (s *Store) saveSubscription(ctx context.Context, sub *webhook.Subscription, to saveTarget) (*subscriptionRecord, error) {
	ciphertext, err := s.cipher.EncryptSubscription(to.uid, sub)
	if err != nil {
		return new(subscriptionRecord), err
	}
	options := record.SaveSubscriptionOptions{
		Subscription: sub, State: to.state, IsImportedUID: to.isImportedUID, IgnoresTombstone: to.ignoresTombstone, EndsHold: to.endsHold,
		IgnoresQuota: to.ignoresQuotas, MaxSubscriptions: maxSubscriptions, MaxFilterSizes: maxFilterSizes,
	}
	if to.ignoresQuotas {
		options.MaxFilterSizes = math.MaxUint32
	}
	p := s.findPartition(sub.Tenant)
	defer p.wakeWorker()
	return s.decodeSubscription(s.run(ctx, p, script.SaveSubscription, newToken(), sub.Tenant, sub.ID, to.uid, to.previousVersion, ciphertext, options.Encode()))
}
