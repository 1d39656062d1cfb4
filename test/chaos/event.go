package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const orderingKeys = 64 // for each tenant

// The subscriptions of each tenant.
const (
	plain = iota
	ordered
	subscriptionsPerTenant
)

var subscriptionNames = [subscriptionsPerTenant]string{plain: "plain", ordered: "ordered"}

// event identifies a tenant's event by index. Its content is derived from the seed, so no payload is stored.
type event struct {
	seed          uint64
	tenant, index int
}

func formatTenantName(tenant int) string { return fmt.Sprint("tenant-", tenant) }

func (e event) formatID() string { return fmt.Sprint("e-", e.tenant, "-", e.index) }

// hashForPurpose returns a pseudorandom number determined by the event and purpose.
func (e event) hashForPurpose(purpose int) uint64 {
	return rand.NewPCG(e.seed+uint64(purpose)<<32, uint64(e.tenant)<<32+uint64(e.index)).Uint64()
}

// getType returns the event type: the name of the subscription that matches it, or "both".
func (e event) getType() string {
	switch hash := e.hashForPurpose(-1) % 10; {
	case hash == 0:
		return "both"
	case hash <= 4:
		return subscriptionNames[ordered]
	default:
		return subscriptionNames[plain]
	}
}

func (e event) isRoutedTo(subscription int) bool {
	kind := e.getType()
	return kind == "both" || kind == subscriptionNames[subscription]
}

func (e event) getOrderingKey() int { return int(e.hashForPurpose(-2) % orderingKeys) }

// buildData returns JSON that any re-encoding would change. 1% of payloads are large enough to be compressed.
func (e event) buildData() string {
	hash := e.hashForPurpose(-3)
	padding := fmt.Sprintf("%x", hash)
	if hash%100 == 0 {
		padding = strings.Repeat(padding, 400)
	}
	return fmt.Sprintf(`{"z": %d,"a":[9007199254740993,1.10,-0],"s":"<%s>&\u00e9é"}`, e.index, padding)
}

func (e event) buildRequest() string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"ordering_key":"key-%d","timestamp":%q,"data":%s}`, e.formatID(), e.getType(), e.getOrderingKey(), timestamp, e.buildData())
}

const timestamp = "2027-01-02T18:00:00.000Z"

// buildExpectedBody returns the exact body that the endpoint must receive.
func (e event) buildExpectedBody() string {
	if isTransformed(e.tenant) {
		return e.buildTransformedBody()
	}
	return fmt.Sprintf(`{"data":%s,"id":%q,"timestamp":%q,"type":%q}`, e.buildData(), e.formatID(), timestamp, e.getType())
}
