package auth

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"
)

const userPrefix, userCollection = "ru_", "user-sessions"

// User is a person whom an OpenID Connect provider has authenticated.
type User struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"` // the provider's permanent id of the person
	Name    string `json:"name"`    // usually an email address
	Grant   Grant  `json:"grant"`
}

// Grant gives a role to the members of a provider's group.
type Grant struct {
	Group  string `json:"group"`
	Role   Role   `json:"role"`
	Tenant string `json:"tenant,omitempty"`
}

// ToPrincipal returns the user with the role and tenant of their Grant.
func (u User) ToPrincipal() Principal {
	return Principal{Name: u.Name, Role: u.Grant.Role, Tenant: u.Grant.Tenant, User: &u}
}

// CreateUserSession stores a console session of user. Its token is accepted only by ResumeSession, so not by the API.
func (a *Authenticator) CreateUserSession(ctx context.Context, user User, lifetime time.Duration) (Session, error) {
	start := nowUTC()
	request := NewKey{Name: user.Name, Role: user.Grant.Role, Tenant: user.Grant.Tenant, ExpiresAt: start.Add(lifetime)}
	key, err := a.issueCredential(ctx, userCollection, userPrefix, credential{Key: Key{NewKey: request}, User: &user})
	return Session{Token: key.Token, Start: start, End: request.ExpiresAt}, err
}

// authenticateSessionToken is like Authenticate, but also accepts the token of a user's session.
func (a *Authenticator) authenticateSessionToken(ctx context.Context, token string) (Principal, error) {
	principal, err := a.Authenticate(ctx, token) // first, because the root key can have any prefix
	if err != nil && strings.HasPrefix(token, userPrefix) {
		return a.findPrincipal(ctx, credentialRef{userCollection, sha256.Sum256([]byte(token))})
	}
	return principal, err
}
