package webhook

import (
	"cmp"
	"maps"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
)

// MaxSubscriptions is the most subscriptions that any tenant may have.
const MaxSubscriptions = 10_000

// PublishRateExceeded is the code of the error for an event over TenantLimits.PublishRate.
const PublishRateExceeded = "publish_rate_exceeded"

const (
	maxDisplayNameLength = 256
	// Sources retry a throttled tenant once per second, so they could not reach a rate with a shorter window.
	minTenantRateWindow = time.Second
)

// Tenant is one customer of the publisher.
type Tenant struct {
	Name string `json:"name"`
	TenantSettings
	CreatedAt     time.Time `json:"created_at"`
	UpdatedAt     time.Time `json:"updated_at"` // of its settings; CreatedAt if it has none
	Subscriptions int       `json:"subscriptions"`
	Pending       int       `json:"pending"`
	Dead          int       `json:"dead"`
	Bytes         int64     `json:"bytes"` // estimated Redis memory used by its events
	// HistorySince is the time after which none of its events has been trimmed.
	HistorySince time.Time `json:"history_since"`
}

// TenantSettings is the part of a tenant that the publisher edits.
type TenantSettings struct {
	DisplayName string            `json:"display_name"`
	Metadata    map[string]string `json:"metadata"`
	Limits      TenantLimits      `json:"limits"`
	// RequestFormat overrides the subscription defaults for its new subscriptions.
	RequestFormat RequestFormat `json:"request_format,omitempty"`
}

// TenantLimits holds a tenant's quotas. A nil field means no limit.
type TenantLimits struct {
	// PublishRate is a token bucket of Count events, which refills in Per.
	PublishRate *RateLimit `json:"publish_rate,omitzero"`
	// DeliveryRate applies to the attempts of all its subscriptions together.
	DeliveryRate  *RateLimit `json:"delivery_rate,omitzero"`
	Subscriptions *int       `json:"subscriptions,omitzero"`
}

// Equal reports whether l and other are the same limits.
func (l TenantLimits) Equal(other TenantLimits) bool {
	return isSameValue(l.PublishRate, other.PublishRate) && isSameValue(l.DeliveryRate, other.DeliveryRate) &&
		isSameValue(l.Subscriptions, other.Subscriptions)
}

func isSameValue[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// Clone returns a deep copy.
func (s *TenantSettings) Clone() TenantSettings {
	limits := TenantLimits{cloneValue(s.Limits.PublishRate), cloneValue(s.Limits.DeliveryRate), cloneValue(s.Limits.Subscriptions)}
	return TenantSettings{DisplayName: s.DisplayName, Metadata: maps.Clone(s.Metadata), Limits: limits, RequestFormat: s.RequestFormat}
}

func cloneValue[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// Validate returns an *apperr.Error for the first invalid setting.
func (s *TenantSettings) Validate() error {
	return cmp.Or(
		checkDisplayName(s.DisplayName), checkMetadata(s.Metadata),
		checkTenantRate("limits.publish_rate", s.Limits.PublishRate), checkTenantRate("limits.delivery_rate", s.Limits.DeliveryRate),
		checkSubscriptionLimit(s.Limits.Subscriptions), s.RequestFormat.validate(),
	)
}

func checkDisplayName(name string) error {
	if length := utf8.RuneCountInString(name); length > maxDisplayNameLength {
		return apperr.InvalidField("display_name", "has %d characters; expected at most %d", length, maxDisplayNameLength)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return apperr.InvalidField("display_name", "is %q; expected text with no control characters", name)
	}
	return nil
}

func checkTenantRate(field string, limit *RateLimit) error {
	switch {
	case limit == nil:
		return nil
	case limit.Count < 1 || limit.Count > maxRateCount:
		return apperr.InvalidField(field+".count", "is %d; expected 1 to %d", limit.Count, maxRateCount)
	case limit.Per == 0:
		return apperr.InvalidField(field+".per", "is missing or zero; expected %v to %v", Duration(minTenantRateWindow), Duration(maxRateLimitWindow))
	case limit.Per < Duration(minTenantRateWindow) || limit.Per > Duration(maxRateLimitWindow):
		return apperr.InvalidField(field+".per", "is %v; expected %v to %v", limit.Per, Duration(minTenantRateWindow), Duration(maxRateLimitWindow))
	}
	return nil
}

func checkSubscriptionLimit(limit *int) error {
	if limit != nil && (*limit < 0 || *limit > MaxSubscriptions) {
		return apperr.InvalidField("limits.subscriptions", "is %d; expected 0 to %d", *limit, MaxSubscriptions)
	}
	return nil
}
