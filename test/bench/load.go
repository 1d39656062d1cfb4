package main

import (
	"cmp"
	"fmt"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	defaultTenant     = "acme"
	defaultEventType  = "order.paid"
	defaultPublishers = 64
)

// load describes the events to publish. Only events and payloads are required.
type load struct {
	events       int
	payloads     corpus
	tenants      []string // requests are distributed round-robin
	eventType    func(index int) string
	extraFields  func(index int) string // additional JSON fields of an event, each followed by a comma
	namesTenants bool                   // extraFields has each event's tenant, and batches use the cross-tenant route
	batchSize    int                    // events per request; 0 uses the single-event route
	publishers   int
	// getOrderingKey, if set, makes the tracker check the order of deliveries with equal keys.
	getOrderingKey func(index int) int

	firstSerial int
}

// withBulkBatches returns l with the batch size and concurrency that populate a store fastest.
func (l load) withBulkBatches() load {
	l.batchSize, l.publishers = min(250, max(1, l.events/max(1, len(l.tenants)))), 8
	return l
}

func (l load) appendEvent(dst []byte, index int) []byte {
	eventType, extraFields := defaultEventType, ""
	if l.eventType != nil {
		eventType = l.eventType(index)
	}
	if l.extraFields != nil {
		extraFields = l.extraFields(index)
	}
	dst = fmt.Appendf(dst, `{"type":"%s",%s"data":`, eventType, extraFields)
	return append(l.payloads.appendPayload(dst, l.firstSerial+index), '}')
}

func (l load) newGenerator() *loadtest.Generator {
	if len(l.tenants) == 0 {
		l.tenants = []string{defaultTenant}
	}
	return &loadtest.Generator{
		Events: l.events, AppendEvent: l.appendEvent, EventSize: l.payloads.getPayloadSize() + 128,
		Tenants: l.tenants, NamesTenants: l.namesTenants, BatchSize: l.batchSize, Publishers: cmp.Or(l.publishers, defaultPublishers),
	}
}

// publish sends the load as fast as it is accepted.
func (l load) publish(client testbed.Client) error { return l.newGenerator().Publish(client) }

func formatTenantPath(tenant string) string { return "/v1/tenants/" + tenant }

// makeTenantNames returns count tenant names, starting with defaultTenant.
func makeTenantNames(count int) []string {
	names := []string{defaultTenant}
	for len(names) < count {
		names = append(names, fmt.Sprint("shop-", len(names)))
	}
	return names
}

func newConstantFunc(text string) func(int) string { return func(int) string { return text } }
