package webhook

import (
	"maps"
	"regexp"
	"slices"

	"github.com/recapito/recapito/internal/apperr"
)

const (
	maxOAuth2Params          = 16
	maxOAuth2ParamNameLength = 64
)

// reservedOAuth2Params maps each token request parameter that has its own setting to that setting.
var reservedOAuth2Params = map[string]string{"client_id": "oauth2.client_id", "client_secret": "oauth2.client_secret", "scope": "oauth2.scopes"}

// confidentialParamPattern matches the names of parameters that are masked, such as password and client_assertion.
var confidentialParamPattern = regexp.MustCompile(`(?i)(secret|password|assertion|token|key)$`)

func (o *OAuth2) checkParams() error {
	if len(o.Params) > maxOAuth2Params {
		return apperr.InvalidField("oauth2.params", "has %d entries; expected at most %d", len(o.Params), maxOAuth2Params)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Params)) {
		switch value := o.Params[name]; {
		case !isValidIdentifier(name, "_-.:[]", maxOAuth2ParamNameLength):
			return apperr.InvalidField("oauth2.params", "contains the name %.40q; expected 1 to %d of the characters A-Z, a-z, 0-9 and _ - . : [ ]", name, maxOAuth2ParamNameLength)
		case reservedOAuth2Params[name] != "":
			return apperr.InvalidField("oauth2.params", "cannot contain %s; set %s", name, reservedOAuth2Params[name])
		case value == Mask:
			return newMaskError("oauth2.params." + name)
		case len(value) > maxOAuth2Bytes:
			return apperr.InvalidField("oauth2.params."+name, "has %d bytes; expected at most %d", len(value), maxOAuth2Bytes)
		}
	}
	return nil
}

// maskParams returns a copy of Params with a Mask for each confidential value.
func (o *OAuth2) maskParams() map[string]string {
	params := maps.Clone(o.Params)
	for name := range params {
		if confidentialParamPattern.MatchString(name) {
			params[name] = Mask
		}
	}
	return params
}

func (o *OAuth2) unmaskParams(stored *OAuth2) {
	for name, value := range stored.Params {
		if o.Params[name] == Mask {
			o.Params[name] = value
		}
	}
}

// listMaskedFields returns the names of the fields that contain a Mask. o may be nil.
func (o *OAuth2) listMaskedFields() (fields []string) {
	if o == nil {
		return nil
	}
	if hasMaskedCredential(o.TokenURL) {
		fields = append(fields, "oauth2.token_url")
	}
	if o.ClientSecret == Mask {
		fields = append(fields, "oauth2.client_secret")
	}
	for _, name := range slices.Sorted(maps.Keys(o.Params)) {
		if o.Params[name] == Mask {
			fields = append(fields, "oauth2.params."+name)
		}
	}
	return fields
}
