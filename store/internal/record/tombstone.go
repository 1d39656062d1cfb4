package record

import "time"

// FingerprintSize is the number of hex digits in a tombstone's fingerprint.
const FingerprintSize = 24

// Tombstone is the stored record of a deleted tenant or subscription, or of an erased event.
type Tombstone struct {
	DeletedAt  time.Time
	TenantHash string // 8 bytes, which select the partition when the tombstone is imported
}

func (t *Tombstone) fields(c *codec) {
	c.time("deletedAt", &t.DeletedAt)
	c.fixed("tenantHash", 8, &t.TenantHash)
}

// DecodeTombstone decodes a stored tombstone.
func DecodeTombstone(encoded string) (t Tombstone) {
	c := newDecodingCodec(encoded)
	t.fields(&c)
	return t
}

// Encode returns the stored form of the tombstone.
func (t *Tombstone) Encode() []byte {
	c := newEncodingCodec(16)
	t.fields(&c)
	return c.encoder
}
