package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
)

// invisibleNames has the invisible characters that most often come with a pasted value.
var invisibleNames = map[rune]string{
	'\t': "a tab", '\n': "a line break", '\r': "a carriage return", ' ': "a space",
	'\u00a0': "a no-break space", '\u00ad': "a soft hyphen",
	'\u200b': "a zero-width space", '\u200c': "a zero-width non-joiner", '\u200d': "a zero-width joiner",
	'\u200e': "a left-to-right mark", '\u200f': "a right-to-left mark", '\u202f': "a narrow no-break space",
	'\u2060': "a word joiner", '\u3000': "an ideographic space", '\ufeff': "a byte order mark",
}

func isInvisible(r rune) bool {
	const blankBraillePattern = '\u2800'
	return unicode.IsSpace(r) || r == blankBraillePattern ||
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func describeInvisible(r rune) string {
	return fmt.Sprintf("%s (%U)", cmp.Or(invisibleNames[r], "an invisible character"), r)
}

// CheckCredentialEdges rejects a credential that starts or ends with an invisible character. Such a character comes
// from copying and pasting, and makes the receiver reject every request. The error names only that character.
func CheckCredentialEdges(field, value string) error {
	if first, _ := utf8.DecodeRuneInString(value); isInvisible(first) {
		return apperr.InvalidField(field, "starts with %s; remove it", describeInvisible(first))
	}
	if last, _ := utf8.DecodeLastRuneInString(value); isInvisible(last) {
		return apperr.InvalidField(field, "ends with %s; remove it", describeInvisible(last))
	}
	return nil
}

// CheckChangedCredentials applies CheckCredentialEdges to each credential that differs from before. It is not part of
// Validate, so that a subscription that was stored with such a value remains editable.
func (s *Settings) CheckChangedCredentials(before Settings) error {
	credentials, stored := s.listCredentials(), before.listCredentials()
	for _, field := range slices.Sorted(maps.Keys(credentials)) {
		if err := CheckCredentialEdges(field, credentials[field]); err != nil && credentials[field] != stored[field] {
			return err
		}
	}
	return nil
}

// listCredentials returns, by field name, the values that a receiver or a token endpoint compares exactly.
func (s *Settings) listCredentials() map[string]string {
	credentials := map[string]string{}
	for name, value := range s.Headers {
		credentials["headers."+name] = value
	}
	if o := s.OAuth2; o != nil {
		credentials["oauth2.client_id"], credentials["oauth2.client_secret"] = o.ClientID, o.ClientSecret
		for i, scope := range o.Scopes {
			credentials[fmt.Sprintf("oauth2.scopes[%d]", i)] = scope
		}
		for name, value := range o.Params {
			credentials["oauth2.params."+name] = value
		}
	}
	return credentials
}
