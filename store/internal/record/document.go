package record

import "time"

// Document is a stored document, without its collection and id.
type Document struct {
	serial    string // its position in its collection
	ExpiresAt time.Time
	Owner     string
	Body      string
}

func (d *Document) fields(c *codec) {
	c.fixed("serial", SeqSize, &d.serial)
	c.time("expiresAt", &d.ExpiresAt)
	c.text("owner", 1, &d.Owner)
	c.rest("body", &d.Body)
}

// DecodeDocument decodes a stored document.
func DecodeDocument(encoded string) (d Document) {
	c := newDecodingCodec(encoded)
	d.fields(&c)
	return d
}
