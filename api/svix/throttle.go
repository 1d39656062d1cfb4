package svix

import (
	"cmp"
	"math"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// throttleFields has the two names of a limit on deliveries per second.
type throttleFields struct {
	ThrottleRate optional[*int] `json:"throttleRate"`
	RateLimit    optional[*int] `json:"rateLimit"` // its name in early SDKs
}

// applyRate keeps a limit whose reported rate is sent back, because that may be rounded.
func (t *throttleFields) applyRate(limit **webhook.RateLimit) error {
	rate, legacyRate := cmp.Or(t.ThrottleRate.value, t.RateLimit.value), t.RateLimit.value
	switch {
	case legacyRate != nil && *legacyRate != *rate:
		return apperr.InvalidField("rateLimit", "is %d, but throttleRate is %d; send only throttleRate", *legacyRate, *rate)
	case rate != nil && (*limit == nil || *rate != newThrottleOut(*limit).ThrottleRate):
		*limit = &webhook.RateLimit{Count: *rate, Per: webhook.Duration(time.Second)}
	case rate == nil && (t.ThrottleRate.isSet || t.RateLimit.isSet):
		*limit = nil
	}
	return nil
}

// throttleOut is throttleFields in a response.
type throttleOut struct {
	ThrottleRate int `json:"throttleRate,omitzero"`
	RateLimit    int `json:"rateLimit,omitzero"`
}

// newThrottleOut caps the rate, because the SDKs decode it as a 16-bit integer, which is signed in Java.
func newThrottleOut(limit *webhook.RateLimit) throttleOut {
	if limit == nil {
		return throttleOut{}
	}
	rate := int(min(math.Ceil(float64(limit.Count)/time.Duration(limit.Per).Seconds()), math.MaxInt16))
	return throttleOut{rate, rate}
}
