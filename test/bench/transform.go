package main

import "github.com/recapito/recapito/test/testutil/testbed"

// orderTransform formats a string and maps a list. It also keeps the payload, by which the receiver verifies the event.
const orderTransform = `{
	"event": id,
	"text": "%s paid %d %s".format([data.customer.name, data.total, data.currency]),
	"lines": data.items.map(item, {"sku": item.sku, "amount": item.quantity * item.price}),
	"payload": data
}`

// benchTransform compares two tenants of one service.
func benchTransform(b *bench) {
	const tenant = "transformed"
	s, plain := b.startService(nil), b.startReceiver(endpointConfig{})
	transformed := b.startReceiver(endpointConfig{settings: testbed.Object{"transform": testbed.Object{"expression": orderTransform}}})
	b.createSubscriptions(s.Client, plain, "hook", defaultTenant)
	b.createSubscriptions(s.Client, transformed, "hook", tenant)
	l := b.newDefaultLoad()
	reference := variant{"plain", l, s.asSender(), plain}
	l.tenants = []string{tenant}
	b.compareRates("1 KB with a transformation, against none", 0.8, s, variant{"transformed", l, s.asSender(), transformed}, reference)
}
