package janitor

import (
	"testing"

	"github.com/recapito/recapito/store"
)

func TestMemoryPolicy(t *testing.T) {
	const percent, none = 1 << 30, store.NoLimit // large enough that inFlightBytes is negligible
	for _, c := range []struct {
		name                                   string
		used, reserved, trimmable, untrimmable int64 // in percent of the budget
		wasThrottling                          bool
		hasBacklogLimit, hasSizeLimit          bool
		protectsOthers                         bool
	}{
		{name: "only history", used: 81, trimmable: 60},
		{name: "a backlog that fits", used: 79, untrimmable: 60, trimmable: 5, protectsOthers: true},
		{name: "a backlog over its share", used: 81, untrimmable: 60, trimmable: 5, hasBacklogLimit: true, protectsOthers: true},
		{name: "its reserve counts", used: 50, reserved: 31, untrimmable: 60, trimmable: 5, hasBacklogLimit: true, protectsOthers: true},
		{name: "hysteresis", used: 79, untrimmable: 60, wasThrottling: true, hasBacklogLimit: true, protectsOthers: true},
		{name: "release", used: 77, untrimmable: 60, wasThrottling: true, protectsOthers: true},
		{name: "a backlog smaller than another tenant's history", used: 81, untrimmable: 10, trimmable: 60},
		{name: "the others outgrow their margin", used: 89, untrimmable: 60, trimmable: 10, hasBacklogLimit: true},
		{name: "trimming lags", used: 93, trimmable: 60, hasBacklogLimit: true, hasSizeLimit: true},
	} {
		state := newMemoryState(store.MemoryUsage{
			Memory: store.Memory{Used: c.used * percent, Budget: 100 * percent}, Reserved: c.reserved * percent,
			LargestTenant: max(c.trimmable, c.untrimmable) * percent, LargestTrimmable: c.trimmable * percent, LargestUntrimmable: c.untrimmable * percent,
		})
		limits := state.computeLimits(c.wasThrottling, false)
		if (limits.Backlog != none) != c.hasBacklogLimit || (limits.TenantSize != none) != c.hasSizeLimit {
			t.Errorf("%s: the limits are %+v; expected a backlog limit: %t, and a size limit: %t", c.name, limits, c.hasBacklogLimit, c.hasSizeLimit)
		}
		if minSize := state.computeMinTrimSize(); (minSize > state.LargestTrimmable) != c.protectsOthers {
			t.Errorf("%s: trimming starts at %d bytes; expected it to spare the other tenants: %t", c.name, minSize, c.protectsOthers)
		}
	}
}
