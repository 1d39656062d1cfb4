package webhook

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/lazyregexp"
)

const (
	maxContactEmails = 10
	// The limits of RFC 5321, section 4.5.3.1.
	maxEmailLength, maxLocalPartLength = 254, 64
)

// getEmailPattern is a subset of RFC 5321's Mailbox. It excludes quoted strings, address literals and the routing
// characters % and !, with which one mailbox has many spellings, and the ? of an RFC 2047 encoded word.
var getEmailPattern = lazyregexp.New(`^[\w+'=&-]+(\.[\w+'=&-]+)*@([A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?\.)+[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

func (s *Settings) checkContactEmails() error {
	if len(s.ContactEmails) > maxContactEmails {
		return apperr.InvalidField("contact_emails", "has %d addresses; expected at most %d", len(s.ContactEmails), maxContactEmails)
	}
	for i, address := range s.ContactEmails {
		field := fmt.Sprintf("contact_emails[%d]", i)
		if len(address) > maxEmailLength || strings.IndexByte(address, '@') > maxLocalPartLength || !getEmailPattern().MatchString(address) {
			return apperr.InvalidField(field, "is %+.80q; expected an ASCII email address without a display name, such as ops@example.com", address)
		}
		if slices.ContainsFunc(s.ContactEmails[:i], func(earlier string) bool { return strings.EqualFold(earlier, address) }) {
			return apperr.InvalidField(field, "repeats %q; expected each address once", address)
		}
	}
	return nil
}
