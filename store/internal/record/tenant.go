package record

import (
	"cmp"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// tenantLimitsLayout is the state of a tenant's rate limits; see tenant_limits.lua.
var tenantLimitsLayout = Layout{
	{"publishCount", Unsigned, 4},  // 0 means no publish rate
	{"publishWindow", Unsigned, 4}, // in milliseconds
	{"publishTokens", Float, 8},    // as of refilledAt
	{"refilledAt", Unsigned, TimeSize},
	{"deliveryInterval", Float, 8},  // milliseconds between attempts; 0 means no delivery rate
	{"deliveryAt", Float, 8},        // the earliest start that the delivery rate allows
	{"nextWakeupAt", Float, 8},      // the earliest wakeup that is not assigned
	{"postponedWakeupAt", Float, 8}, // the latest deliveryAt to which a wakeup was postponed
}

// tenantSettingsLayout has what Lua needs of a tenant's settings, apart from its rates.
var tenantSettingsLayout = Layout{
	{"updatedAt", Unsigned, TimeSize},
	{"maxSubscriptions", Unsigned, 4},
	{"hasStaleWakeups", Unsigned, 1}, // until reset_wakeups.lua has visited all its subscriptions
	{"searchText", Rest, 0},          // the display name in lower case
}

// SaveTenantOptions is the last argument of script.SaveTenant.
type SaveTenantOptions struct {
	Settings          webhook.TenantSettings
	ExpectedEntry     string    // the tenant's ListEntry, or "" if it must not exist
	ExpectedUpdatedAt time.Time // zero if it must have no settings
	ExportedUpdatedAt time.Time // if not zero, a tombstone that covers this time rejects the call
}

func (o *SaveTenantOptions) fields(c *codec) {
	limits := o.Settings.Limits
	maxSubscriptions, publishRate := *cmp.Or(limits.Subscriptions, new(webhook.MaxSubscriptions)), *cmp.Or(limits.PublishRate, new(webhook.RateLimit))
	deliveryInterval, searchText := computeIntervalMS(limits.DeliveryRate), strings.ToLower(o.Settings.DisplayName)
	c.text("expectedEntry", 1, &o.ExpectedEntry)
	c.time("expectedUpdatedAt", &o.ExpectedUpdatedAt)
	c.time("exportedUpdatedAt", &o.ExportedUpdatedAt)
	c.int("maxSubscriptions", 4, &maxSubscriptions)
	c.int("publishCount", 4, &publishRate.Count)
	c.millis("publishWindow", 4, (*time.Duration)(&publishRate.Per))
	c.float("deliveryInterval", &deliveryInterval)
	c.rest("searchText", &searchText)
}

// Encode returns the script argument.
func (o *SaveTenantOptions) Encode() []byte {
	c := newEncodingCodec(64)
	o.fields(&c)
	return c.encoder
}

// computeIntervalMS returns the milliseconds between two attempts under limit, or 0 if it is nil.
func computeIntervalMS(limit *webhook.RateLimit) float64 {
	if limit == nil {
		return 0
	}
	return (time.Duration(limit.Per) + rateLimitSlack).Seconds() * 1000 / float64(limit.Count)
}
