package backup

import "github.com/recapito/recapito/internal/webhook"

// Usage is some days of a tenant's usage. An import takes the larger counters of the same TenantUID and day, and
// reports add up the UIDs of a name.
type Usage struct {
	Tenant    string     `json:"tenant"`
	TenantUID string     `json:"tenant_uid"`
	Days      []UsageDay `json:"days"`
}

// UsageDay is one day of a Usage.
type UsageDay struct {
	Date string `json:"date"`
	webhook.UsageCounts
}
