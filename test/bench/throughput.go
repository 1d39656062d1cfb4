package main

import (
	"fmt"
	"net/http"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// newDefaultLoad returns 1 KB events from 64 publishers to one tenant. An iteration takes a few seconds.
func (b *bench) newDefaultLoad() load {
	return load{events: b.scaleCount(40_000), payloads: b.newOrderCorpus(kb)}
}

// recapitoVariant is a variant that publishes to a Recapito service.
type recapitoVariant struct {
	variant
	service *service
}

// comparison runs one load through the relay and through each build of Recapito.
type comparison struct {
	builds []*recapitoVariant // the current build, then the -baseline build if there is one
	relay  variant
}

func (b *bench) newComparison(l load, config endpointConfig, flags ...string) comparison {
	r := b.startReceiver(config)
	env, tenants := b.writeCAFile(r), makeTenantNames(len(l.tenants))
	newVariant := func(name string, s sender) variant {
		b.createSubscriptions(s.Client, r, "hook", tenants...)
		return variant{name, l, s, r}
	}
	current := b.startService(env, flags...)
	c := comparison{builds: []*recapitoVariant{{newVariant("Recapito", current.asSender()), current}}}
	if b.baseline != nil {
		baseline := b.startServiceBinary(b.baseline.binary, env, flags...)
		c.builds = append(c.builds, &recapitoVariant{newVariant("baseline "+b.baseline.commit, baseline.asSender()), baseline})
	}
	c.relay = newVariant("relay", b.startRelay(env))
	return c
}

// comparisonTargets has the ratios that a comparison must reach. Zero means that there is no target.
type comparisonTargets struct {
	relay, baseline float64 // minimum rates
	redisCPU        float64 // the maximum, relative to the baseline
}

func optionalTarget(newTarget func(float64) target, limit float64) target {
	if limit == 0 {
		return target{}
	}
	return newTarget(limit)
}

func (b *bench) runComparison(workload string, targets comparisonTargets, c comparison) {
	current, references := c.builds[0], []variant{c.relay}
	if b.baseline != nil {
		// The relay runs after each build, so that neither build runs during the other's background work.
		references = append(references, c.builds[1].variant, c.relay)
	}
	results := b.runInterleaved(current.service, current.variant, references...)
	b.addRatioRow(workload+", against the relay", optionalTarget(atLeast, targets.relay), results[0], results[1])
	if b.baseline != nil {
		b.addBaselineRows(workload, targets, results[0], results[2])
	}
	b.recordPeakMemory(current.service)
}

func benchOneEndpoint(b *bench) {
	b.runComparison("1 KB, 64 publishers, one endpoint", comparisonTargets{relay: 0.75, baseline: 1.15}, b.newComparison(b.newDefaultLoad(), endpointConfig{}))
}

func benchManyTenants(b *bench) {
	l := b.newDefaultLoad()
	l.tenants = makeTenantNames(b.scaleCount(1000))
	b.runComparison("1 KB over "+formatNumber(len(l.tenants))+" tenants", comparisonTargets{relay: 0.6}, b.newComparison(l, endpointConfig{}))
}

func benchLargeEvents(b *bench) {
	l := load{events: b.scaleCount(10_000), payloads: b.newOrderCorpus(20 * kb)}
	b.runComparison("20 KB", comparisonTargets{relay: 0.8, baseline: 1}, b.newComparison(l, endpointConfig{}))
}

func benchFanOut(b *bench) {
	l := load{events: b.scaleCount(8000), payloads: b.newOrderCorpus(kb)}
	b.runComparison("fan-out to 10 endpoints", comparisonTargets{relay: 0.65, baseline: 1.15}, b.newComparison(l, endpointConfig{perTenant: 10}))
}

func benchHTTPS(version int) func(*bench) {
	return func(b *bench) {
		workload := fmt.Sprint("HTTPS endpoint, ", map[int]string{1: "HTTP/1.1", 2: "HTTP/2"}[version])
		b.runComparison(workload, comparisonTargets{relay: 0.75, baseline: 1}, b.newComparison(b.newDefaultLoad(), endpointConfig{httpsVersion: version}))
	}
}

// benchBatchPublish sends the relay single events, because it has no batch route.
func benchBatchPublish(b *bench) {
	c := b.newComparison(b.newDefaultLoad(), endpointConfig{})
	for _, build := range c.builds {
		build.load.batchSize, build.load.publishers = 100, 8
	}
	c.relay.name = "relay with single events"
	b.runComparison("batches of 100 from 8 publishers", comparisonTargets{relay: 1}, c)
}

// orderSchema describes every field of the payloads.
const orderSchema = `{"type": "object", "required": ["serial", "order", "total", "currency", "customer", "items"], "properties": {
	"serial": {"type": "integer"}, "order": {"type": "string", "pattern": "^ord_"}, "total": {"type": "integer", "minimum": 0},
	"currency": {"enum": ["EUR", "USD"]}, "paid": {"type": "boolean"}, "reference": {"type": "string"},
	"customer": {"type": "object", "required": ["id"], "properties": {
		"id": {"type": "string"}, "name": {"type": "string"}, "email": {"type": "string"}}},
	"items": {"type": "array", "items": {"type": "object", "required": ["id", "quantity", "price"], "properties": {
		"id": {"type": "string"}, "sku": {"type": "string"}, "title": {"type": "string"},
		"quantity": {"type": "integer"}, "price": {"type": "number"}, "gift": {"type": "boolean"}}}}}}`

// benchFeatures enables a filter, a second signature scheme and schema validation, none of which the relay has.
func benchFeatures(b *bench) {
	c := b.newComparison(b.newDefaultLoad(), endpointConfig{})
	const tenant = "features"
	r := b.startReceiver(endpointConfig{
		schemes:  []signer.Scheme{signer.Timestamped, signer.Standard},
		settings: testbed.Object{"filter": `data.total >= 100 && data.currency == "EUR"`},
	})
	for _, build := range c.builds {
		build.receiver, build.load.tenants = r, []string{tenant}
		b.createSubscriptions(build.service.Client, r, "hook", tenant)
		b.mustRequest(build.service.Client, http.MethodPut, "/v1/event-types/"+defaultEventType, `{"description": "Paid.", "schema": `+orderSchema+`}`)
	}
	b.runComparison("a filter, two signature schemes and a schema", comparisonTargets{relay: 0.5}, c)
}
