package signer

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
)

// Scheme specifies which bytes are signed and how the signature is encoded.
type Scheme string

// The schemes. All but Ed25519 use HMAC-SHA256.
const (
	Timestamped Scheme = "timestamped" // <ts>.<body>       X-Webhook-Signature: t=<ts>,v1=<hex>
	Hex         Scheme = "hex"         // <ts>.<body>       X-Webhook-Signature: <hex>
	IDBound     Scheme = "id-bound"    // <ts>.<id>.<body>  X-Webhook-Signature: sha256=<hex>
	Stripe      Scheme = "stripe"      // <ts>.<body>       Stripe-Signature: t=<ts>,v1=<hex>
	GitHub      Scheme = "github"      // <body>            X-Hub-Signature-256: sha256=<hex>
	Standard    Scheme = "standard"    // <id>.<ts>.<body>  webhook-signature: v1,<base64>
	Ed25519     Scheme = "ed25519"     // <id>.<ts>.<body>  webhook-signature: v1a,<base64>
)

// Schemes lists every scheme, the default first.
func Schemes() []Scheme {
	return []Scheme{Timestamped, Hex, IDBound, Stripe, GitHub, Standard, Ed25519}
}

// Headers holds the header names of a signed request.
type Headers struct {
	Signature, Timestamp, ID, Type string
}

// Or fills the empty names from defaults.
func (h Headers) Or(defaults Headers) Headers {
	return Headers{
		Signature: cmp.Or(h.Signature, defaults.Signature),
		Timestamp: cmp.Or(h.Timestamp, defaults.Timestamp),
		ID:        cmp.Or(h.ID, defaults.ID),
		Type:      cmp.Or(h.Type, defaults.Type),
	}
}

// Headers returns the scheme's default header names.
// They are all empty for an unknown scheme.
func (s Scheme) Headers() Headers { return formats[s].headers }

// CarriesSeveral reports whether the scheme's receivers accept a list of signatures, one for each secret.
func (s Scheme) CarriesSeveral() bool { return formats[s].multipleSignatures }

// format holds the parameters that differ between schemes.
type format struct {
	headers Headers
	// signed lists what precedes the body in the signed bytes, each part followed by a dot.
	signed []part
	// The header value is a list of items: "t=<ts>" if inlineTimestamp, then each encoded signature after its label.
	inlineTimestamp    bool
	separator          string
	label              string
	codec              codec
	multipleSignatures bool

	asymmetric bool
	// keyPrefix precedes the base64 key in a secret. If it is empty, the key is the secret's text.
	keyPrefix  string
	minKeySize int
}

type part int

const (
	timestampPart part = iota
	idPart
)

type codec struct {
	encode func(dst, raw []byte) []byte
	decode func(text string) ([]byte, error)
}

const timestampLabel = "t="

var (
	hexCodec    = codec{hex.AppendEncode, hex.DecodeString}
	base64Codec = codec{base64.StdEncoding.AppendEncode, base64.StdEncoding.Strict().DecodeString}

	defaultHeaders  = Headers{Signature: "X-Webhook-Signature", Timestamp: "X-Webhook-Timestamp", ID: "X-Webhook-Id", Type: "X-Webhook-Type"}
	stripeHeaders   = Headers{Signature: "Stripe-Signature"}
	gitHubHeaders   = Headers{Signature: "X-Hub-Signature-256", ID: "X-GitHub-Delivery", Type: "X-GitHub-Event"}
	standardHeaders = Headers{Signature: "webhook-signature", Timestamp: "webhook-timestamp", ID: "webhook-id"}
)

var formats = map[Scheme]format{
	Timestamped: {headers: defaultHeaders, signed: []part{timestampPart}, inlineTimestamp: true, separator: ",", label: "v1=", codec: hexCodec},
	Hex:         {headers: defaultHeaders, signed: []part{timestampPart}, separator: ",", codec: hexCodec},
	IDBound:     {headers: defaultHeaders, signed: []part{timestampPart, idPart}, separator: ",", label: "sha256=", codec: hexCodec, minKeySize: 32},
	Stripe:      {headers: stripeHeaders, signed: []part{timestampPart}, inlineTimestamp: true, separator: ",", label: "v1=", codec: hexCodec, multipleSignatures: true},
	GitHub:      {headers: gitHubHeaders, separator: ",", label: "sha256=", codec: hexCodec},
	Standard:    {headers: standardHeaders, signed: []part{idPart, timestampPart}, separator: " ", label: "v1,", codec: base64Codec, multipleSignatures: true, keyPrefix: SecretPrefix},
	Ed25519:     {headers: standardHeaders, signed: []part{idPart, timestampPart}, separator: " ", label: "v1a,", codec: base64Codec, multipleSignatures: true, keyPrefix: PublicKeyPrefix, asymmetric: true},
}
