package console

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

//go:embed snippets
var snippetFiles embed.FS

var snippetTemplates = template.Must(template.New("").Funcs(template.FuncMap{"toLower": strings.ToLower}).ParseFS(snippetFiles, "snippets/*"))

// snippetParams describes a signature scheme to the snippet templates. Tests run each snippet against real deliveries.
type snippetParams struct {
	SignedPrefix    string // signed content before the body, as a Python f-string
	Separator       string
	SignaturePrefix string
	Base64          bool
	InlineTimestamp bool

	Scheme   signer.Scheme
	Headers  signer.Headers
	Encoding string
}

var paramsByScheme = map[signer.Scheme]snippetParams{
	signer.Timestamped: {SignedPrefix: "{timestamp}.", Separator: ",", SignaturePrefix: "v1=", InlineTimestamp: true},
	signer.Hex:         {SignedPrefix: "{timestamp}.", Separator: ","},
	signer.IDBound:     {SignedPrefix: "{timestamp}.{id}.", Separator: ",", SignaturePrefix: "sha256="},
	signer.Stripe:      {SignedPrefix: "{timestamp}.", Separator: ",", SignaturePrefix: "v1=", InlineTimestamp: true},
	signer.GitHub:      {Separator: ",", SignaturePrefix: "sha256="},
	signer.Standard:    {SignedPrefix: "{id}.{timestamp}.", Separator: " ", SignaturePrefix: "v1,", Base64: true},
	signer.Ed25519:     {SignedPrefix: "{id}.{timestamp}.", Separator: " ", SignaturePrefix: "v1a,", Base64: true},
}

// SignsID reports whether the signed content includes the event ID.
func (r snippetParams) SignsID() bool { return strings.Contains(r.SignedPrefix, "{id}") }

// SignedPrefixJS returns SignedPrefix in the syntax of a JavaScript template literal.
func (r snippetParams) SignedPrefixJS() string { return strings.ReplaceAll(r.SignedPrefix, "{", "${") }

// SignedPrefixGo returns SignedPrefix as a Go expression.
func (r snippetParams) SignedPrefixGo() string {
	return strings.TrimSuffix(strings.NewReplacer("{", "", "}.", ` + "." + `).Replace(r.SignedPrefix), " + ")
}

// Asymmetric reports whether receivers verify with a public key.
func (r snippetParams) Asymmetric() bool { return r.Scheme == signer.Ed25519 }

// verificationGuide holds, for one signature scheme, a verification function in each language.
type verificationGuide struct {
	Scheme   signer.Scheme
	Header   string
	Snippets []snippet
}

type snippet struct{ Language, Code string }

func buildVerificationGuides(settings webhook.Settings) (guides []verificationGuide, err error) {
	for _, name := range settings.Signatures {
		scheme := signer.Scheme(name)
		r := paramsByScheme[scheme]
		r.Scheme, r.Headers, r.Encoding = scheme, settings.ResolveHeaderNames(scheme), settings.SecretEncoding

		guide := verificationGuide{Scheme: scheme, Header: r.Headers.Signature}
		for _, language := range []string{"Node", "Python", "Go"} {
			if language == "Python" && r.Asymmetric() {
				continue // Python's standard library has no Ed25519
			}
			var code strings.Builder
			if err := snippetTemplates.ExecuteTemplate(&code, strings.ToLower(language)+".txt", r); err != nil {
				return nil, fmt.Errorf("render %s snippet: %w", language, err)
			}
			guide.Snippets = append(guide.Snippets, snippet{language, strings.TrimSpace(code.String())})
		}
		guides = append(guides, guide)
	}
	return guides, nil
}
