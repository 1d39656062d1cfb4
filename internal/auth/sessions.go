package auth

import (
	"context"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/store"
)

const (
	signOutCollection = "sign-outs"
	maxSignOuts       = 100 // per credential; a full list takes 2 KB
)

var errSessionEnded = apperr.New(apperr.Unauthenticated, "session_ended", "this session has ended; sign in again")

// Session is one sign-in to the console or the portal. Start distinguishes sessions that have the same Token.
type Session struct {
	Token      string
	Start, End time.Time
}

// signOutList holds the sorted start times, in Unix nanoseconds, of a credential's signed-out sessions.
// A full list also contains every earlier time, so evicting its first entry does not make that session valid again.
type signOutList []int64

func (l signOutList) contains(session Session) bool {
	index, found := slices.BinarySearch(l, session.Start.UnixNano())
	return found || index == 0 && len(l) == maxSignOuts
}

func (l signOutList) withSession(session Session) signOutList {
	starts := append(slices.Clone(l), session.Start.UnixNano())
	slices.Sort(starts)
	return starts[max(len(starts)-maxSignOuts, 0):]
}

// ResumeSession authenticates session.Token, and rejects a session that has expired or been signed out.
func (a *Authenticator) ResumeSession(ctx context.Context, session Session) (Principal, error) {
	if !time.Now().Before(session.End) {
		return Principal{}, errSessionEnded
	}
	principal, err := a.authenticateSessionToken(ctx, session.Token)
	if err != nil {
		return Principal{}, err
	}
	signOuts, err := a.signOuts.get(ctx, principal.digest)
	if err != nil {
		return Principal{}, err
	}
	if signOuts.contains(session) {
		return Principal{}, errSessionEnded
	}
	return principal, nil
}

// EndSession signs a session out: immediately on this node, and within cacheTTL on other nodes.
func (a *Authenticator) EndSession(ctx context.Context, session Session) error {
	principal, err := a.ResumeSession(ctx, session)
	if apperr.HasKind(err, apperr.Unauthenticated) {
		return nil
	}
	if err != nil {
		return err
	}
	defer a.signOuts.invalidate()
	// The root principal's digest is zero, so no hash of the root key is stored.
	return a.store.UpdateDocument(ctx, signOutCollection, principal.digest.documentID(), func(stored *store.Document) (err error) {
		var signOuts signOutList
		if stored.Body != nil {
			if signOuts, err = document.Decode[signOutList](*stored); err != nil {
				return err
			}
		}
		if session.End.After(stored.ExpiresAt) {
			stored.ExpiresAt = session.End
		}
		return document.Encode(stored, signOuts.withSession(session))
	})
}

func (a *Authenticator) loadSignOuts(ctx context.Context, tokenDigest digest) (signOutList, error) {
	signOuts, err := document.Get[signOutList](ctx, a.store, signOutCollection, tokenDigest.documentID())
	if apperr.HasKind(err, apperr.NotFound) {
		return nil, nil
	}
	return signOuts, err
}
