package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const disposableEventType = "invoice.disposable"

// dataset is a service with stored history. The default tenant has half of the events and 90% of the dead letters.
type dataset struct {
	*service
	events      int
	tenants     []string
	broken      *receiver
	deadLetters *trackedLoad // tracks the dead letters, which are delivered after a redrive
	browser     testbed.Client

	variables             map[string]string // values of the $variables in probes
	disposableDeadLetters []string          // extra dead letters for probes to consume
	disposableTenants     []string          // tenants for probes to delete
}

// createDataset stores this many events, 10% of them dead-lettered, with one tenant per 100 events.
func (b *bench) createDataset(events int) *dataset {
	start := time.Now()
	d := &dataset{service: b.startServiceWithoutArchive(), events: events, tenants: makeTenantNames(max(100, events/100)), broken: b.startRejectingReceiver(backlogEventType, 1)}
	failingTenants := d.tenants[:len(d.tenants)/10]
	d.disposableTenants = d.tenants[len(failingTenants):]
	healthy := b.startReceiver(endpointConfig{settings: filterByType("order.*")})
	b.createSubscriptions(d.Client, healthy, "healthy", d.tenants...)
	b.createSubscriptions(d.Client, d.broken, "broken", failingTenants...)

	// The dead letters come first, so that a filtered list scans the most records.
	dead := load{events: events / 10, payloads: b.newOrderCorpus(kb), tenants: weightTenants(failingTenants, 9), eventType: newConstantFunc(backlogEventType)}
	d.deadLetters = d.broken.trackLoad(dead.withBulkBatches())
	b.must(d.deadLetters.publish(d.Client))
	d.waitForStatus("dead", dead.events)
	deadLetterDuration := time.Since(start)

	types := []string{defaultEventType, "order.created", "order.shipped", "order.delivered", "order.refunded"}
	delivered := load{
		events: events - dead.events, payloads: dead.payloads, tenants: weightTenants(d.tenants, 1),
		eventType:   func(i int) string { return types[i%len(types)] },
		extraFields: func(i int) string { return fmt.Sprintf(`"tags":["order:%d","region:%d"],`, i/len(types), i%3) },
	}
	b.publishAndWait(delivered.withBulkBatches(), d.service, healthy)
	d.waitForStatus("pending", 0)
	if b.mustRequest(d.Client, http.MethodGet, "/v1/status", nil).Text("history_since") != "" {
		b.must(errors.New("the default memory budget of this machine is too small to keep every event"))
	}

	formatTime := func(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }
	d.variables = map[string]string{
		"T": formatTenantPath(defaultTenant), "endpoint": healthy.URL + "/0", "dir": b.TempDir(), "keyFile": datadir.Dir(d.DataDir).EncryptionKeyFile(),
		"start": formatTime(start), "early": formatTime(start.Add(deadLetterDuration * 3 / 4)), "midway": formatTime(start.Add((deadLetterDuration + time.Since(start)) / 2)),
	}
	b.seedFixtures(d, dead.payloads)
	b.signIn(d)
	b.waitForAOFRewrite(d.service)
	log.Printf("stored %s events in %v", formatNumber(events), time.Since(start).Round(time.Second))
	return d
}

// weightTenants returns tenants, each preceded by weight copies of defaultTenant.
func weightTenants(tenants []string, weight int) (weighted []string) {
	for _, tenant := range tenants {
		weighted = append(append(weighted, slices.Repeat([]string{defaultTenant}, weight)...), tenant)
	}
	return weighted
}

// seedFixtures populates the other collections, and sets the variables that probes use.
func (b *bench) seedFixtures(d *dataset, payloads corpus) {
	get := func(path string) *testbed.Response {
		return b.mustRequest(d.Client, http.MethodGet, d.expandVariables(path), nil)
	}
	d.variables["event"] = get("$T/events?tag=order:0").Text("items.0.id")
	d.variables["delivery"] = get("$T/events/$event").Text("deliveries.0.id")
	d.variables["deadLetter"] = get("$T/dead-letters").Text("items.0.id")
	d.variables["cursor"] = url.QueryEscape(get("$T/deliveries?limit=500").Text("next_cursor"))

	count := max(1, d.events/1000)
	b.createSubscriptions(d.Client, b.startReceiver(endpointConfig{perTenant: count, settings: filterByType("never.published")}), "idle", defaultTenant)
	b.must(loadtest.RunParallel(count, 8, func(i int) error {
		_, typeErr := sendRequest(d.Client, http.MethodPut, fmt.Sprint("/v1/event-types/catalog.type-", i), `{"description": "Listed.", "schema": `+orderSchema+`}`)
		_, keyErr := sendRequest(d.Client, http.MethodPost, "/v1/api-keys", `{"name": "listed", "role": "read"}`)
		return errors.Join(typeErr, keyErr)
	}))

	disposableDeadLetters := load{events: 200, payloads: payloads, eventType: newConstantFunc(disposableEventType)}
	b.createSubscriptions(d.Client, b.startRejectingReceiver(disposableEventType, 1), "disposable", defaultTenant)
	b.must(disposableDeadLetters.withBulkBatches().publish(d.Client))
	d.waitForStatus("dead", d.deadLetters.events+disposableDeadLetters.events)
	var page struct {
		Items []struct {
			ID string `json:"id"`
		} `json:"items"`
	}
	get("$T/dead-letters?subscription_id=disposable-0&limit=500").Decode(&page)
	for _, deadLetter := range page.Items {
		d.disposableDeadLetters = append(d.disposableDeadLetters, deadLetter.ID)
	}
}

// signIn creates console and portal sessions for d.browser.
// The client follows no redirects, so that the sign-in page is never measured instead of the requested one.
func (b *bench) signIn(d *dataset) {
	jar, err := cookiejar.New(nil)
	b.must(err)
	d.browser = testbed.NewClient(b, d.URL, "").WithHeader("Content-Type", "application/x-www-form-urlencoded")
	d.browser.HTTP.Jar = jar
	d.browser.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	_, token, _ := strings.Cut(b.mustRequest(d.Client, http.MethodPost, d.expandVariables("$T/portal-links"), nil).Text("url"), "#")
	d.browser.Post("/console/sign-in", url.Values{"key": {d.Key}}.Encode()).ExpectStatus(http.StatusSeeOther)
	d.browser.Post("/portal/enter", url.Values{"token": {token}}.Encode()).ExpectStatus(http.StatusSeeOther)
}

// expandVariables substitutes $variables. Each $disposableDeadLetter and $disposableTenant consumes a new value.
func (d *dataset) expandVariables(text string) string {
	popFirst := func(from *[]string) (first string) {
		if len(*from) > 0 {
			first, *from = (*from)[0], (*from)[1:]
		}
		return first
	}
	return os.Expand(text, func(name string) string {
		switch name {
		case "disposableDeadLetter":
			return popFirst(&d.disposableDeadLetters)
		case "disposableTenant":
			return popFirst(&d.disposableTenants)
		default:
			return d.variables[name]
		}
	})
}

func (d *dataset) startRound(round int) { d.variables["n"] = strconv.Itoa(round) }
