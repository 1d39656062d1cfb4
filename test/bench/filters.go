package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// No payload matches these filters, except the last, which exhausts its cost budget first.
// Each subscription substitutes its own number, so that no two share a compiled filter.
var filterKinds = []struct{ tenant, format string }{
	{"typical", `data.total > 100 && data.currency in ["EUR", "CHF"] && data.customer.id == "cus_%d"`},
	{"loops", `data.items.exists(a, data.items.exists(b, a.price == b.price + %d.001))`},
	{"longest", strings.Repeat(`data.total<0||`, 140) + `data.order == "%d"`},
	{"patterns", `data.order.matches(r"(?i)` + strings.Repeat(`[A-߿]`, 8) + strings.Repeat(`\W`, 200) + `a{800}%d")`},
	{"exhausting", `[[` + strings.Repeat(`0,`, 29) + `0]].exists(l, l.exists(a, l.exists(b, a + b + data.total == -1 - %d)))`},
}

// filterTiming is the publish latency of a tenant at its limit. The first publish loads and compiles its subscriptions.
type filterTiming struct {
	tenant        string
	subscriptions int
	first, later  float64
}

func (f filterTiming) String() string {
	return fmt.Sprintf("%s, %s subscriptions: %s, then %s", f.tenant, formatNumber(f.subscriptions), formatMillis(f.first), formatMillis(f.later))
}

// benchFilters compares the most expensive filters with subscriptions that have no filter.
func benchFilters(b *bench) {
	s, to := b.startService(nil), b.startReceiver(endpointConfig{})
	var kinds []filterTiming
	for _, kind := range filterKinds {
		kinds = append(kinds, b.timeTenantAtLimit(s, to, kind.tenant, func(n int) string { return fmt.Sprintf(kind.format, n) }))
	}
	plain := b.timeTenantAtLimit(s, to, "unfiltered", newConstantFunc(""))
	addWorst := func(workload string, maxRatio float64, value func(filterTiming) float64) {
		worst := slices.MaxFunc(kinds, func(x, y filterTiming) int { return cmp.Compare(value(x), value(y)) })
		b.addRow(workload+" to a tenant with the most filters, against none", value(worst)/value(plain), formatRatio, atMost(maxRatio), fmt.Sprint(worst, "; ", plain))
	}
	addWorst("first publish", 2, func(f filterTiming) float64 { return f.first })
	addWorst("later publishes", 1, func(f filterTiming) float64 { return f.later })
}

func (b *bench) timeTenantAtLimit(s *service, to *receiver, tenant string, filter func(int) string) filterTiming {
	f := filterTiming{tenant: tenant, subscriptions: b.subscribeUntilLimit(s, to, tenant, filter)}
	b.must(s.Terminate()) // Restart to clear the compiled filter cache.
	s.Restart()
	b.waitForReady(s.Node)
	tomorrow := `"deliver_at":"` + time.Now().Add(24*time.Hour).Format(time.RFC3339) + `",` // so that deliveries use no CPU
	l := load{events: 1 + 3*b.rounds, payloads: b.newOrderCorpus(kb), tenants: []string{tenant}, extraFields: newConstantFunc(tomorrow)}
	generator := l.newGenerator()
	var seconds []float64
	for n := range l.events {
		start := time.Now()
		b.must(generator.SendRequest(s.Client, n))
		seconds = append(seconds, time.Since(start).Seconds())
	}
	f.first, f.later = seconds[0], median(seconds[1:])
	log.Print(f)
	return f
}

func (b *bench) subscribeUntilLimit(s *service, to *receiver, tenant string, filter func(int) string) int {
	errFilterLimit := errors.New("the tenant has reached its filter limit")
	var created atomic.Int64
	err := loadtest.RunParallel(b.scaleCount(10_000), 8, func(n int) error {
		response, err := sendRequest(s.Client, http.MethodPost, formatTenantPath(tenant)+"/subscriptions", testbed.Object{"url": to.URL + "/0", "filter": filter(n)})
		if err == nil {
			created.Add(1)
		} else if response != nil && response.Text("code") == "filters_too_large" {
			return errFilterLimit
		}
		return err
	})
	if !errors.Is(err, errFilterLimit) {
		b.must(err)
	}
	return int(created.Load())
}
