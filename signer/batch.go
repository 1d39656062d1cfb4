package signer

import (
	"crypto/sha256"
	"encoding/hex"
)

// BatchType is the value of the type header in a batched request.
const BatchType = "recapito.batch"

// BatchID returns the value of the id header in a batched request with these events, in the order of its body:
// "batch_" and the first 32 hex digits of the SHA-256 of the event ids, each followed by a line feed.
// A retry of the same events has the same id, and any other list of events has a different one.
func BatchID(eventIDs []string) string {
	var list []byte
	for _, id := range eventIDs {
		list = append(append(list, id...), '\n')
	}
	sum := sha256.Sum256(list)
	return "batch_" + hex.EncodeToString(sum[:16])
}
