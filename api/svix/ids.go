package svix

import (
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// A Svix resource has a generated id and an optional uid, which is eventId for a message. A Recapito resource has one
// id, so it is derived from the uid, reversibly, and no index is needed.

var (
	uidPattern         = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	generatedIDPattern = regexp.MustCompile(`^(app|ep)_[A-Za-z0-9]{27}$`)
)

func generateID(prefix string) string { return formatID(prefix, rand.Text()+rand.Text()) }

// formatID returns prefix, an underscore and the first 27 characters of text, which is the format of Svix's ids.
func formatID(prefix, text string) string { return prefix + "_" + text[:27] }

// deriveUID returns the uid of a tenant or a subscription, or "" if its id has the generated format.
func deriveUID(id string) string {
	if generatedIDPattern.MatchString(id) {
		return ""
	}
	return id
}

// idFormat converts between uids and ids. An id cannot contain a dot, so a uid with one is encoded in base64.
type idFormat struct{ plainPrefix, encodedPrefix string }

var (
	endpointIDs = idFormat{"", "ep-"}
	messageIDs  = idFormat{"msg_", "msg-"}
)

func (f idFormat) encodeUID(uid string) string {
	if strings.Contains(uid, ".") {
		return f.encodedPrefix + base64.RawURLEncoding.EncodeToString([]byte(uid))
	}
	return f.plainPrefix + uid
}

// decodeUID is the inverse of encodeUID. It returns "" for an id that encodeUID cannot produce.
func (f idFormat) decodeUID(id string) string {
	if encoded, ok := strings.CutPrefix(id, f.encodedPrefix); ok {
		if uid, err := base64.RawURLEncoding.DecodeString(encoded); err == nil && uidPattern.Match(uid) && f.encodeUID(string(uid)) == id {
			return string(uid)
		}
	}
	if uid, ok := strings.CutPrefix(id, f.plainPrefix); ok {
		return uid
	}
	return ""
}

// checkUID rejects a uid that has no valid id.
func (f idFormat) checkUID(field, uid string) error {
	if !uidPattern.MatchString(uid) || webhook.CheckName(field, f.encodeUID(uid)) != nil {
		return apperr.InvalidField(field, "is %.40q; expected 1 to %d of the characters A-Z, a-z, 0-9, _ and -, or at most 93 if it contains a dot", uid, 128-len(f.plainPrefix))
	}
	return nil
}

func newImmutableUIDError(uid, id string) error {
	return apperr.InvalidField("uid", "is %.200q, but the path has %.200q; a uid is the resource's id in Recapito, and cannot change", uid, id)
}
