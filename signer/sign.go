package signer

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"strconv"
	"time"
)

// Message is the signed content. Whether ID and Timestamp are signed depends on the scheme.
type Message struct {
	ID        string
	Timestamp time.Time // truncated to seconds
	Body      []byte
}

// Sign returns the value of the scheme's signature header, with one signature for each key.
// Keys come from [Scheme.Key]; for Ed25519 they are of type [ed25519.PrivateKey].
// It panics if the scheme is unknown.
func Sign(scheme Scheme, message Message, keys ...[]byte) string {
	format, known := formats[scheme]
	if !known {
		panic("signer: unknown scheme " + strconv.Quote(string(scheme)))
	}
	// One allocation holds the preamble, the digest and the header value at their typical sizes.
	const preambleEnd, digestEnd, valueEnd = 64, 96, 192
	scratch := make([]byte, valueEnd)
	preamble := format.appendPreamble(scratch[:0:preambleEnd], message)
	digest, value := scratch[preambleEnd:preambleEnd:digestEnd], scratch[digestEnd:digestEnd]

	if format.inlineTimestamp {
		value = strconv.AppendInt(append(value, timestampLabel...), message.Timestamp.Unix(), 10)
	}
	for _, key := range keys {
		if len(value) > 0 {
			value = append(value, format.separator...)
		}
		value = append(value, format.label...)
		if format.asymmetric {
			value = format.codec.encode(value, ed25519.Sign(key, append(preamble, message.Body...)))
		} else {
			value = format.codec.encode(value, appendHMAC(digest, key, preamble, message.Body))
		}
	}
	return string(value)
}

// appendPreamble appends the signed bytes that come before the body.
func (f *format) appendPreamble(dst []byte, message Message) []byte {
	for _, part := range f.signed {
		if part == idPart {
			dst = append(dst, message.ID...)
		} else {
			dst = strconv.AppendInt(dst, message.Timestamp.Unix(), 10)
		}
		dst = append(dst, '.')
	}
	return dst
}

func appendHMAC(dst, key, preamble, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(preamble)
	mac.Write(body)
	return mac.Sum(dst)
}
