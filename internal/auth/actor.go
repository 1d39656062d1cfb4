package auth

import "github.com/recapito/recapito/internal/audit"

// ToActor returns the principal as the audit log identifies it.
func (p Principal) ToActor() audit.Actor {
	actor := audit.Actor{Type: audit.APIKey, ID: p.digest.documentID(), Name: p.Name, Role: string(p.Role)}
	switch {
	case p.User != nil:
		actor.Type, actor.ID = audit.User, p.User.Subject
	case p.PortalLink:
		actor.Type = audit.PortalLink
	case p.digest == (digest{}):
		actor.Type, actor.ID = audit.RootKey, "root"
	}
	return actor
}
