package record

import "time"

// The sizes in bytes of the hashes in an idempotency record. lua/lib/idempotency.lua gives the collision rate.
const (
	IDFingerprintSize = 9
	ContentHashSize   = 4
)

// idEntryLayout is a value of keys.eventIds: a seq and what EncodeReceipt returns for an event with an idempotency record.
var idEntryLayout = Layout{
	seqField,
	{"contentHash", Fixed, hashSize},
	{"deliveryCount", Unsigned, 2},
	{"nonce", Fixed, nonceSize},
	{"response", Rest, 0},
}

// IdempotencyRecord holds the original response for an event that has left Redis.
type IdempotencyRecord struct {
	AcceptedAt    time.Time // rounded up to a second
	ContentHash   string
	DeliveryCount int
	Timestamp     string
	EventID       string // only for an idempotency key
}

type storedIdempotencyRecord struct {
	acceptedAtSeconds int64
	contentHash       string
	deliveryCount     int
	response          string // the timestamp, and the event id if any
}

func (r *storedIdempotencyRecord) fields(c *codec) {
	c.int64("acceptedAtSeconds", 4, &r.acceptedAtSeconds)
	c.fixed("contentHash", ContentHashSize, &r.contentHash)
	c.int("deliveryCount", 2, &r.deliveryCount)
	c.rest("response", &r.response)
}

// Encode returns the stored form.
func (r *IdempotencyRecord) Encode() []byte {
	response := Encoder(nil).timestamp(r.Timestamp).Raw(EncodeID(r.EventID))
	stored := storedIdempotencyRecord{r.AcceptedAt.Unix(), r.ContentHash, r.DeliveryCount, string(response)}
	c := newEncodingCodec(16 + len(response))
	stored.fields(&c)
	return c.encoder
}

// DecodeIdempotencyRecord is the inverse of Encode.
func DecodeIdempotencyRecord(encoded string) IdempotencyRecord {
	var stored storedIdempotencyRecord
	c := newDecodingCodec(encoded)
	stored.fields(&c)
	response := Decoder(stored.response)
	return IdempotencyRecord{
		AcceptedAt: time.Unix(stored.acceptedAtSeconds, 0).UTC(), ContentHash: stored.contentHash, DeliveryCount: stored.deliveryCount,
		Timestamp: response.timestamp(), EventID: decodeID(response.Rest()),
	}
}
