package store

import (
	"slices"

	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// ref identifies a record in a partition to the scripts. For a delivery, key is the tenant's UID, the subscription's
// UID and the event's sequence number.
type ref struct {
	partition *partition
	key       string
}

func (r ref) subscriptionUID() string {
	return r.key[record.TenantUIDSize:][:record.SubscriptionUIDSize]
}
func (r ref) seq() int64 {
	return record.DecodeSeq(r.key[record.TenantUIDSize+record.SubscriptionUIDSize:])
}

func (r ref) eventKey() eventKey {
	return eventKey{tenantUID: r.key[:record.TenantUIDSize], seq: r.seq()}
}

// collectRefs returns a ref for each key in the reply of each partition.
func collectRefs(partitions []*partition, replies []redisconn.Reply) (refs []ref) {
	for i, keys := range replies {
		for j := range keys {
			refs = append(refs, ref{partition: partitions[i], key: keys.Text(j)})
		}
	}
	return refs
}

// groupRefsIntoCalls returns one call for each partition among refs, with the keys of its refs after its arguments.
func groupRefsIntoCalls(refs []ref, sc *script.Script, buildArgs func(*partition) []any) []*call {
	var calls []*call
	for _, r := range refs {
		i := slices.IndexFunc(calls, func(c *call) bool { return c.partition == r.partition })
		if i < 0 {
			i, calls = len(calls), append(calls, newCall(r.partition, sc, buildArgs(r.partition)...))
		}
		calls[i].Args = append(calls[i].Args, r.key)
	}
	return calls
}
