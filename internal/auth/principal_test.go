package auth_test

import (
	"testing"

	"github.com/recapito/recapito/internal/auth"
)

func TestZeroActionIsDenied(t *testing.T) {
	t.Parallel()
	var zeroAction auth.Action
	if (auth.Principal{Role: auth.Admin}).IsAllowed(zeroAction, "acme") {
		t.Error("IsAllowed(zero Action) = true for an admin; expected false")
	}
}

func TestEmptyRootKeyMatchesNoToken(t *testing.T) {
	t.Parallel()
	if principal, err := auth.NewAuthenticator(nil, "").Authenticate(t.Context(), ""); err == nil {
		t.Errorf("the empty token authenticated as %+v; expected an error", principal)
	}
}
