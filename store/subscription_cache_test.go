package store

import (
	"strconv"
	"testing"
)

func TestLargeSubscriptionsEvictOldOnes(t *testing.T) {
	t.Parallel()
	const size, capacity = maxCachedSubscriptionBytes / 8, 8
	c := newSubscriptionCache()
	for uid := range capacity + 1 {
		for _, version := range []string{"old", "new"} {
			c.add(&subscriptionVersion{uid: strconv.Itoa(uid), version: version, storedSize: size})
		}
	}
	expectEqual(t, "bytes", c.bytes, capacity*size)
	expectEqual(t, "the first", c.get("0", "new"), nil)
	expectEqual(t, "a replaced version", c.get("1", "old"), nil)
	expectEqual(t, "the second is kept", c.get("1", "new") != nil, true)
}
