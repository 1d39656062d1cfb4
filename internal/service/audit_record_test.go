package service

import (
	"testing"
	"time"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
)

func TestAuditQuotaLimitsOnlyOneTenantsOwnCredentials(t *testing.T) {
	t.Parallel()
	var quota auditQuota
	subscriber, now, entryCount := auth.Principal{Role: auth.Subscriber, Tenant: "acme"}, time.Now(), 0
	for ; !quota.isExceeded(subscriber, now) && entryCount < 10_000; entryCount++ {
		quota.charge(subscriber, &audit.Entry{})
	}
	if entryCount != 3496 {
		t.Errorf("the quota allowed %d entries; expected 3496", entryCount)
	}
	for _, principal := range []auth.Principal{{Role: auth.Admin}, {Role: auth.Admin, Tenant: "acme"}, {Role: auth.Subscriber, Tenant: "other"}} {
		if quota.isExceeded(principal, now) {
			t.Errorf("the quota applies to %+v; expected only acme's subscribers", principal)
		}
	}
	if quota.isExceeded(subscriber, now.Add(auditQuotaWindow+time.Second)) {
		t.Error("the quota is still exceeded in the next window")
	}
}
