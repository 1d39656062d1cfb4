// Package auth authenticates API keys, portal link tokens and sessions, and defines the roles
// and actions of role-based access control (RBAC).
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/store"
)

const (
	keyPrefix, keyCollection   = "rk_", "api-keys"
	linkPrefix, linkCollection = "rp_", "portal-links"
)

var errInvalidToken = apperr.New(apperr.Unauthenticated, "invalid_key", "the key or link is unknown, expired or revoked; check it, or request a new one")

// digest is the SHA-256 of a token. Tokens have at least 128 random bits, so a slow password hash is unnecessary.
type digest [sha256.Size]byte

// documentID is derived from the token, so that a lookup takes one read.
func (d digest) documentID() string { return hex.EncodeToString(d[:12]) }

// credential is the stored form of an API key, a portal link or a user's session.
type credential struct {
	Key
	Digest digest `json:"digest"`
	// CreatorKeyID is the API key that created a portal link. The link is valid only while that key exists.
	CreatorKeyID string `json:"made_by,omitempty"`
	User         *User  `json:"user,omitempty"`
}

type credentialRef struct {
	collection string
	digest     digest
}

// Authenticator issues, verifies and revokes credentials. It is safe for concurrent use.
// It does not authorize its caller: use Principal.Authorize first.
type Authenticator struct {
	store       *store.Store
	rootDigest  digest
	credentials *ttlCache[credentialRef, Principal]
	signOuts    *ttlCache[digest, signOutList]
}

// NewAuthenticator returns an Authenticator for rootKey and the credentials in db. An empty rootKey matches no token.
func NewAuthenticator(db *store.Store, rootKey string) *Authenticator {
	a := &Authenticator{store: db, rootDigest: sha256.Sum256([]byte(rootKey))}
	a.credentials, a.signOuts = newTTLCache(a.loadPrincipal), newTTLCache(a.loadSignOuts)
	return a
}

// Authenticate returns the principal of the root key, an API key or a portal link token. Results are cached for cacheTTL.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (Principal, error) {
	tokenDigest := digest(sha256.Sum256([]byte(token)))
	switch {
	case token != "" && subtle.ConstantTimeCompare(tokenDigest[:], a.rootDigest[:]) == 1:
		return Principal{Name: "root key", Role: Admin}, nil
	case strings.HasPrefix(token, keyPrefix):
		return a.findPrincipal(ctx, credentialRef{keyCollection, tokenDigest})
	case strings.HasPrefix(token, linkPrefix):
		return a.findPrincipal(ctx, credentialRef{linkCollection, tokenDigest})
	default:
		return Principal{}, errInvalidToken
	}
}

// Reauthenticate returns an error if the principal's token has expired or been revoked since Authenticate.
func (a *Authenticator) Reauthenticate(ctx context.Context, principal Principal) error {
	if principal.digest == (digest{}) {
		return nil
	}
	collection := keyCollection
	if principal.PortalLink {
		collection = linkCollection
	} else if principal.User != nil {
		collection = userCollection
	}
	_, err := a.findPrincipal(ctx, credentialRef{collection, principal.digest})
	return err
}

// InvalidateCredentials expires this node's cached credentials. Call it after deleting any from the store.
func (a *Authenticator) InvalidateCredentials() { a.credentials.invalidate() }

// issueCredential stores record under a random token, and returns its Key with Token set. See WithTokenSeed.
func (a *Authenticator) issueCredential(ctx context.Context, collection, prefix string, record credential) (Key, error) {
	token := prefix + getTokenSeed(ctx)
	record.Digest = sha256.Sum256([]byte(token))
	record.ID, record.Hint, record.CreatedAt = record.Digest.documentID(), token[len(token)-4:], nowUTC()
	target := store.Document{Collection: collection, ID: record.ID, Owner: record.Tenant, ExpiresAt: record.ExpiresAt}
	if err := document.Encode(&target, record); err != nil {
		return Key{}, err
	}
	isCreated, err := a.store.CreateDocument(ctx, target)
	if err == nil && !isCreated {
		record, err = document.Get[credential](ctx, a.store, collection, record.ID)
	}
	if apperr.HasKind(err, apperr.NotFound) {
		return Key{}, apperr.New(apperr.Conflict, "already_revoked", "an earlier try created this key or link, and it has been revoked since; reload the page to create another")
	} else if err != nil {
		return Key{}, err
	}
	record.Token = token
	return record.Key, nil
}

func (a *Authenticator) findPrincipal(ctx context.Context, ref credentialRef) (Principal, error) {
	principal, err := a.credentials.get(ctx, ref)
	if !principal.ExpiresAt.IsZero() && time.Now().After(principal.ExpiresAt) {
		return Principal{}, errInvalidToken
	}
	return principal, err
}

func (a *Authenticator) loadPrincipal(ctx context.Context, ref credentialRef) (Principal, error) {
	record, err := document.Get[credential](ctx, a.store, ref.collection, ref.digest.documentID())
	if err == nil && record.CreatorKeyID != "" {
		_, err = a.store.GetDocument(ctx, keyCollection, record.CreatorKeyID)
	}
	if apperr.HasKind(err, apperr.NotFound) || err == nil && record.Digest != ref.digest {
		return Principal{}, errInvalidToken
	}
	if err != nil {
		return Principal{}, err
	}
	return Principal{
		Name: record.Name, Role: record.Role, Tenant: record.Tenant, ExpiresAt: record.ExpiresAt,
		PortalLink: ref.collection == linkCollection, User: record.User, digest: ref.digest,
	}, nil
}

// nowUTC returns the current time at the store's precision, one millisecond.
func nowUTC() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
