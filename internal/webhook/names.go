package webhook

import (
	"encoding/hex"
	"strings"

	"github.com/google/uuid"

	"github.com/recapito/recapito/internal/apperr"
)

// SystemTenant is the tenant to which Recapito publishes its own operational notices.
const SystemTenant = "_system"

// AuditTenant is the tenant whose events are the entries of the audit log. It is in no list of tenants.
const AuditTenant = "_audit"

const (
	maxNameLength = 128
	maxTypeLength = 200
)

// NewID returns a UUIDv7 as 32 lowercase hex digits.
func NewID() string {
	id := uuid.Must(uuid.NewV7())
	return hex.EncodeToString(id[:])
}

// CheckName rejects a caller-supplied id that is not 1 to 128 of A-Z, a-z, 0-9, _ and -.
func CheckName(field, name string) error {
	if !isValidIdentifier(name, "_-", maxNameLength) {
		return apperr.InvalidField(field, "must be 1 to %d of the characters A-Z, a-z, 0-9, _ and -", maxNameLength)
	}
	return nil
}

// CheckTenantName rejects a malformed tenant name. The punctuation admits domain names, email addresses and the
// subjects of identity providers, such as auth0|42. HTTP clients remove the path segments "." and "..".
func CheckTenantName(field, name string) error {
	if !isValidIdentifier(name, "_-.:@|", maxNameLength) || name == "." || name == ".." {
		return apperr.InvalidField(field, `must be 1 to %d of the characters A-Z, a-z, 0-9 and _ - . : @ |, and not "." or ".."; got %.40q`, maxNameLength, name)
	}
	return nil
}

// CheckEventType rejects a malformed event type.
func CheckEventType(field, eventType string) error {
	if !isValidIdentifier(eventType, "_.:/-", maxTypeLength) {
		return apperr.InvalidField(field, "must be 1 to %d of the characters A-Z, a-z, 0-9 and _ . : / -, such as order.paid", maxTypeLength)
	}
	return nil
}

// IsReservedTenant reports whether the name is reserved for Recapito's own tenants, such as SystemTenant.
func IsReservedTenant(name string) bool { return strings.HasPrefix(name, "_") }

func isValidIdentifier(text, punctuation string, maxLength int) bool {
	if text == "" || len(text) > maxLength {
		return false
	}
	for _, c := range []byte(text) {
		alphanumeric := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z'
		if !alphanumeric && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return true
}
