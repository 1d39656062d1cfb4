package record

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/recapito/recapito/internal/webhook"
)

// NewFingerprint returns a content hash, which distinguishes a duplicate from a conflict, and a nonce, which distinguishes
// the store's retry of a call from the caller's duplicate. A generated id is unique, so it needs no nonce.
func NewFingerprint(e *webhook.Publication) string {
	hash := xxhash.Sum64(e.Data) ^ xxhash.Sum64String(e.Type)*0x9e3779b97f4a7c15
	fingerprint := make(Encoder, 0, hashSize+nonceSize).Uint(hashSize, int64(hash))
	if hasIdempotencyRecord(e) {
		fingerprint = fingerprint.Uint(nonceSize, rand.Int64())
	}
	return string(fingerprint)
}

// hasIdempotencyRecord reports whether the event has a caller's id or idempotency key, which is kept after it is trimmed.
func hasIdempotencyRecord(e *webhook.Publication) bool {
	return e.HasCallerID || e.IdempotencyKey != ""
}

// EncodeReceipt returns the value stored under an event's id. With an idempotency record it includes the whole
// original response, since the event may be trimmed first.
func EncodeReceipt(e *webhook.Publication, fingerprint string, deliveries int) string {
	receipt := make(Encoder, 0, 80).Raw(fingerprint[:hashSize]).Uint(2, int64(deliveries)).Raw(fingerprint[hashSize:])
	if hasIdempotencyRecord(e) {
		receipt = receipt.timestamp(e.Timestamp)
	}
	if e.IdempotencyKey != "" {
		receipt = receipt.Raw(EncodeID(e.ID))
	}
	return string(receipt)
}

// DecodeReceipt returns the original response for a duplicate event. Timestamp is empty if the original id was generated
// and it had no idempotency key.
func DecodeReceipt(e *webhook.Publication, idEntry string) webhook.Receipt {
	d := Decoder(idEntry[SeqSize+hashSize:])
	receipt := webhook.Receipt{ID: e.ID, Type: e.Type, Deliveries: d.Int(2), Duplicate: true}
	if d.More() {
		_, receipt.Timestamp = d.Raw(nonceSize), d.timestamp()
	}
	if d.More() {
		receipt.ID = decodeID(d.Rest())
	}
	return receipt
}
