package record

import (
	"encoding/hex"
	"strings"
)

// The sizes in bytes of the parts of keys and members.
const (
	TokenSize           = 8 // also of a version
	uidSize             = 8
	TenantUIDSize       = uidSize
	SubscriptionUIDSize = uidSize
	SeqSize             = 6
	TimeSize            = 6
	hashSize            = 6
	LeaseSize           = TokenSize + SubscriptionUIDSize + SeqSize
	nonceSize           = 6

	MaxSeq = 1<<(8*SeqSize) - 1
)

// EncodeID returns the stored form of an event id. An id of 32 lowercase hex digits, which includes every generated id,
// becomes a zero byte and 16 bytes.
func EncodeID(id string) string {
	if len(id) == 32 && strings.ToLower(id) == id {
		if packed, err := hex.AppendDecode(make([]byte, 1, 17), []byte(id)); err == nil {
			return string(packed)
		}
	}
	if strings.HasPrefix(id, "\x00") || strings.HasPrefix(id, "!") { // invalid, and must not collide with a hex id or an idempotency key
		return "?"
	}
	return id
}

func decodeID(packed string) string {
	if digits, isHex := strings.CutPrefix(packed, "\x00"); isHex {
		return hex.EncodeToString([]byte(digits))
	}
	return packed
}

// FormatDeliveryID returns a delivery's id. It is derived, so it needs no storage and is stable across export and import.
func FormatDeliveryID(eventID, subscriptionUID string) string { return eventID + "-" + subscriptionUID }

// ParseDeliveryID is the inverse of FormatDeliveryID.
func ParseDeliveryID(id string) (eventID, subscriptionUID string, ok bool) {
	dash := len(id) - SubscriptionUIDSize - 1
	if dash < 1 || id[dash] != '-' {
		return "", "", false
	}
	return id[:dash], id[dash+1:], true
}
