package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var testSeed = flag.Uint64("chaos.seed", 1, "random seed of the test runs")

// The runs mostly wait for Redis' elections, so all run in parallel. -parallel overrides this.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestEachFaultOnEachTopology(t *testing.T) {
	t.Parallel()
	for _, topology := range []string{"standalone", "sentinel", "cluster"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			if r := runChaos(t, runConfig{topology: topology, seed: *testSeed, events: 1000, rate: 300}); !r.isCorrect() || r.accepted < 1000 {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestLossIsReportedWithDurabilityOff(t *testing.T) {
	t.Parallel()
	if r := runChaos(t, newControlConfig(*testSeed)); r.lost == 0 || r.wrongUsage == 0 || r.isCorrect() {
		t.Errorf("%+v", r)
	}
}

func TestTrackerReportsEachViolation(t *testing.T) {
	t.Parallel()
	var sameKey []event // events with one ordering key, routed only to the ordered subscription
	var all []event
	for n := 0; len(sameKey) < 4; n++ {
		e := event{index: n}
		if all = append(all, e); e.getOrderingKey() == 0 && e.getType() == "ordered" {
			sameKey = append(sameKey, e)
		}
	}
	trackers := newDeliveryTrackers(0, 1)
	trackers[0].RecordAccepted(0, len(all))
	for _, e := range all {
		for subscription := range subscriptionsPerTenant {
			if e.isRoutedTo(subscription) && !slices.Contains(sameKey, e) {
				trackers[0].RecordDelivery(time.Now(), e.index, subscription)
			}
		}
	}
	before := trackers.buildReport(0)
	for _, e := range []event{sameKey[1], sameKey[0], sameKey[1]} {
		trackers[0].RecordDelivery(time.Now(), e.index, ordered)
	}

	r := trackers.buildReport(1)
	if before.lost != 4 || before.outOfOrder != 0 || r.lost != 1 || r.stuck != 1 || r.outOfOrder == 0 || r.duplicates != 1 {
		t.Errorf("before the key's events arrived: %+v; after: %+v", before, r)
	}
}

func TestReceiverDetectsAlteredRequest(t *testing.T) {
	t.Parallel()
	e := event{tenant: 1}
	for !e.isRoutedTo(plain) {
		e.index++
	}
	for name, c := range map[string]struct {
		body, secret string
		valid        bool
	}{
		"as published": {e.buildExpectedBody(), formatSecret(1, plain), true},
		"re-encoded":   {strings.Replace(e.buildExpectedBody(), "1.10", "1.1", 1), formatSecret(1, plain), false},
		"wrong body":   {event{tenant: 2, index: e.index}.buildExpectedBody(), formatSecret(1, plain), false},
		"wrong secret": {e.buildExpectedBody(), formatSecret(1, ordered), false},
	} {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(c.secret))
		mac.Write([]byte(now + "." + c.body))
		header := http.Header{
			"X-Webhook-Id": {e.formatID()}, "X-Webhook-Timestamp": {now}, "X-Webhook-Signature": {fmt.Sprintf("t=%s,v1=%x", now, mac.Sum(nil))},
		}
		if _, _, err := (endpoint{tenant: 1, subscription: plain}).validateRequest(header, []byte(c.body)); (err == nil) != c.valid {
			t.Errorf("%s: got error %v, expected valid to be %t", name, err, c.valid)
		}
	}
}
