package record

import (
	"encoding/binary"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// FromMillis converts a stored time, in Unix milliseconds. 0 is the zero time.
func FromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// ToMillis is the inverse of FromMillis.
func ToMillis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// Encoder appends big-endian numbers and length-prefixed strings, as Lua's struct.unpack reads them.
type Encoder []byte

// Uint appends the low size bytes of n.
func (e Encoder) Uint(size int, n int64) Encoder {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		e = append(e, byte(n>>shift))
	}
	return e
}

// Bool appends 0 or 1.
func (e Encoder) Bool(set bool) Encoder {
	if set {
		return append(e, 1)
	}
	return append(e, 0)
}

// Raw appends text with no length.
func (e Encoder) Raw(text string) Encoder { return append(e, text...) }

// Text appends text after its length, which takes size bytes.
func (e Encoder) Text(size int, text string) Encoder { return e.Uint(size, int64(len(text))).Raw(text) }

// Time appends t in Unix milliseconds.
func (e Encoder) Time(t time.Time) Encoder { return e.Uint(6, ToMillis(t)) }

// Varint appends n as an unsigned varint.
func (e Encoder) Varint(n int64) Encoder { return binary.AppendUvarint(e, uint64(n)) }

// VarText appends text after its length as a varint.
func (e Encoder) VarText(text string) Encoder { return e.Varint(int64(len(text))).Raw(text) }

// delta appends text as the length of its common prefix with previous, and the remainder. Equal strings take one byte.
func (e Encoder) delta(previous, text string) Encoder {
	if text == previous {
		return e.Varint(0)
	}
	prefixLength := 0
	for prefixLength < min(len(previous), len(text)) && previous[prefixLength] == text[prefixLength] {
		prefixLength++
	}
	return e.Varint(int64(prefixLength + 1)).VarText(text[prefixLength:])
}

// The encodings of a timestamp, which its first byte selects.
const (
	timestampAsText = iota
	timestampInMillis
	timestampInNanos // milliseconds, and the remaining nanoseconds in 3 bytes
)

// timestamp appends text as a number if formatting that restores it exactly, and otherwise as a string.
func (e Encoder) timestamp(text string) Encoder {
	t, err := time.Parse(time.RFC3339, text)
	nanos := time.Duration(t.Nanosecond()) % time.Millisecond
	switch {
	case err != nil || t.UnixMilli() >= 1<<(8*TimeSize) || webhook.FormatTimestamp(FromMillis(ToMillis(t)).Add(nanos)) != text:
		return e.Uint(1, timestampAsText).Text(1, text)
	case nanos == 0:
		return e.Uint(1, timestampInMillis).Time(t)
	}
	return e.Uint(1, timestampInNanos).Time(t).Uint(3, int64(nanos))
}

// Decoder consumes the output of an Encoder or of Lua's struct.pack. The strings that it returns share its memory.
type Decoder string

// Raw reads size bytes.
func (d *Decoder) Raw(size int) string {
	text := string(*d)[:size]
	*d = (*d)[size:]
	return text
}

// Uint reads an unsigned number of size bytes.
func (d *Decoder) Uint(size int) int64 {
	var n int64
	for _, b := range []byte(d.Raw(size)) {
		n = n<<8 | int64(b)
	}
	return n
}

// Varint reads an unsigned varint.
func (d *Decoder) Varint() int64 {
	n, size := binary.Uvarint([]byte((*d)[:min(len(*d), binary.MaxVarintLen64)]))
	d.Raw(size)
	return int64(n)
}

func (d *Decoder) delta(previous string) string {
	if prefixLength := d.Varint() - 1; prefixLength >= 0 {
		return previous[:prefixLength] + d.VarText()
	}
	return previous
}

func (d *Decoder) timestamp() string {
	switch d.Uint(1) {
	case timestampInMillis:
		return webhook.FormatTimestamp(d.Time())
	case timestampInNanos:
		return webhook.FormatTimestamp(d.Time().Add(time.Duration(d.Uint(3))))
	}
	return d.Text(1)
}

// Int is Uint as an int.
func (d *Decoder) Int(size int) int { return int(d.Uint(size)) }

// Bool reads 0 or 1.
func (d *Decoder) Bool() bool { return d.Uint(1) == 1 }

// Text reads a string whose length takes size bytes.
func (d *Decoder) Text(size int) string { return d.Raw(d.Int(size)) }

// VarText reads a string whose length is a varint.
func (d *Decoder) VarText() string { return d.Raw(int(d.Varint())) }

// Time reads Unix milliseconds.
func (d *Decoder) Time() time.Time { return FromMillis(d.Uint(6)) }

// Rest reads all remaining bytes.
func (d *Decoder) Rest() string { return d.Raw(len(*d)) }

// More reports whether any bytes remain.
func (d *Decoder) More() bool { return len(*d) > 0 }
