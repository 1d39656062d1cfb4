package main

import (
	"net/http"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// benchQuotas compares two sets of tenants of one service. The limits are checked for every event, and never reached.
func benchQuotas(b *bench) {
	s, r := b.startService(nil), b.startReceiver(endpointConfig{})
	unlimited, limited := b.newDefaultLoad(), b.newDefaultLoad()
	tenantCount := b.scaleCount(1000)
	tenants := makeTenantNames(2 * tenantCount)
	unlimited.tenants, limited.tenants = tenants[:tenantCount], tenants[tenantCount:]
	b.createSubscriptions(s.Client, r, "hook", tenants...)
	rate := testbed.Object{"count": 1_000_000, "per": "1s"}
	for _, tenant := range limited.tenants {
		b.mustRequest(s.Client, http.MethodPut, formatTenantPath(tenant),
			testbed.Object{"limits": testbed.Object{"publish_rate": rate, "delivery_rate": rate, "subscriptions": 100}})
	}
	b.compareRates("1 KB over "+formatNumber(tenantCount)+" tenants with limits, against none", 0.97, s,
		variant{"with limits", limited, s.asSender(), r}, variant{"without", unlimited, s.asSender(), r})
}
