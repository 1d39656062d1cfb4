package webhook

import (
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

// RequestFormat names a combination of signature scheme, header names and body that another sender's receivers expect.
type RequestFormat string

// SvixFormat is the bare payload, signed as in Standard Webhooks under svix-id, svix-timestamp and svix-signature.
const SvixFormat RequestFormat = "svix"

func (f RequestFormat) validate() error {
	if f != "" && f != SvixFormat {
		return apperr.InvalidField("request_format", "is %.40q; expected %s, or omit it for the subscription defaults", f, SvixFormat)
	}
	return nil
}

// ApplyFormat replaces the settings that format determines. The empty format changes nothing.
func (s *Settings) ApplyFormat(format RequestFormat) {
	if format == SvixFormat {
		s.Signatures = []string{string(signer.Standard)}
		s.HeaderNames = HeaderNames{Signature: "svix-signature", Timestamp: "svix-timestamp", ID: "svix-id"}
		s.Body, s.ContentType = BodyFormat{IDField: DefaultSettings().Body.IDField}, "application/json"
	}
}
