package record

import (
	"math"
	"slices"
	"time"
)

type codecMode int

const (
	encodeMode codecMode = iota
	decodeMode
	describeMode
)

// codec runs a record's fields method, which lists each field once: its name in Lua, its size and its Go variable.
// Depending on the mode, that encodes the record, decodes it, or collects its Layout.
type codec struct {
	mode    codecMode
	encoder Encoder
	decoder Decoder
	layout  Layout
}

func newEncodingCodec(capacity int) codec {
	return codec{mode: encodeMode, encoder: make(Encoder, 0, capacity)}
}

func newDecodingCodec(encoded string) codec {
	return codec{mode: decodeMode, decoder: Decoder(encoded)}
}

func describeLayout(fields func(*codec)) Layout {
	c := codec{mode: describeMode}
	fields(&c)
	return c.layout
}

// number encodes n, or returns the decoded value. Only decodeMode may write to a record, since records are shared.
func (c *codec) number(field Field, n int64) (decoded int64, isDecoded bool) {
	switch c.mode {
	case encodeMode:
		c.encoder = c.encoder.Uint(field.Size, n)
	case decodeMode:
		return c.decoder.Uint(field.Size), true
	case describeMode:
		c.layout = append(c.layout, field)
	}
	return 0, false
}

func (c *codec) int64(name string, size int, value *int64) {
	if n, ok := c.number(Field{name, Unsigned, size}, *value); ok {
		*value = n
	}
}

func (c *codec) int(name string, size int, value *int) {
	if n, ok := c.number(Field{name, Unsigned, size}, int64(*value)); ok {
		*value = int(n)
	}
}

func (c *codec) byte(name string, value *byte) {
	if n, ok := c.number(Field{name, Unsigned, 1}, int64(*value)); ok {
		*value = byte(n)
	}
}

func (c *codec) signed(name string, size int, value *int64) {
	if n, ok := c.number(Field{name, Signed, size}, *value); ok {
		unusedBits := 64 - 8*size
		*value = n << unusedBits >> unusedBits
	}
}

func (c *codec) float(name string, value *float64) {
	if n, ok := c.number(Field{name, Float, 8}, int64(math.Float64bits(*value))); ok {
		*value = math.Float64frombits(uint64(n))
	}
}

// bool is the number 0 or 1 in Lua.
func (c *codec) bool(name string, value *bool) {
	var bit int64
	if *value {
		bit = 1
	}
	if n, ok := c.number(Field{name, Unsigned, 1}, bit); ok {
		*value = n == 1
	}
}

func (c *codec) time(name string, value *time.Time) {
	if n, ok := c.number(Field{name, Unsigned, TimeSize}, ToMillis(*value)); ok {
		*value = FromMillis(n)
	}
}

func (c *codec) millis(name string, size int, value *time.Duration) {
	if n, ok := c.number(Field{name, Unsigned, size}, value.Milliseconds()); ok {
		*value = time.Duration(n) * time.Millisecond
	}
}

// enumField stores *value as its index in values.
func enumField[T comparable](c *codec, name string, values []T, value *T) {
	if n, ok := c.number(Field{name, Unsigned, 1}, int64(slices.Index(values, *value))); ok {
		*value = values[n]
	}
}

func (c *codec) fixed(name string, size int, value *string) {
	switch c.mode {
	case encodeMode:
		c.encoder = c.encoder.Raw(*value)
	case decodeMode:
		*value = c.decoder.Raw(size)
	case describeMode:
		c.layout = append(c.layout, Field{name, Fixed, size})
	}
}

func (c *codec) text(name string, lengthSize int, value *string) {
	switch c.mode {
	case encodeMode:
		c.encoder = c.encoder.Text(lengthSize, *value)
	case decodeMode:
		*value = c.decoder.Text(lengthSize)
	case describeMode:
		c.layout = append(c.layout, Field{name, Text, lengthSize})
	}
}

func (c *codec) rest(name string, value *string) {
	switch c.mode {
	case encodeMode:
		c.encoder = c.encoder.Raw(*value)
	case decodeMode:
		*value = c.decoder.Rest()
	case describeMode:
		c.layout = append(c.layout, Field{name, Rest, 0})
	}
}
