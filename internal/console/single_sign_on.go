package console

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/sso"
)

const (
	singleSignOnPath = consoleArea + "/sign-in/oidc"
	// CallbackPath follows the public URL in the redirect URI that is registered with the OpenID Connect provider.
	CallbackPath = singleSignOnPath + "/callback"

	// Each pending sign-in has its own cookie, named after its state, so that several tabs can sign in at once.
	pendingCookiePrefix = "recapito_oidc_"
	pendingLifetime     = 15 * time.Minute
	maxPendingCookies   = 5
	// maxNextBytes keeps a cookie under the browsers' limit of 4,096 bytes.
	maxNextBytes = 1024
)

var errSignInExpired = apperr.New(apperr.Malformed, "sign_in_expired", "this sign-in has expired, was already used or was started in another browser; sign in again")

// pendingSignIn is the content of a cookie. It is encrypted, so any node can serve the callback.
type pendingSignIn struct {
	Request   sso.Request `json:"request"`
	Next      string      `json:"next"`
	ExpiresAt time.Time   `json:"expires_at"`
}

// SingleSignOnURL returns the link that starts a sign-in, or "" if there is no provider. It is a link because browsers
// apply the CSP's form-action to a form's redirects, and absolute because the cookie must be set on the callback's host.
func (c *requestContext) SingleSignOnURL() string {
	if !c.Service.HasSingleSignOn() {
		return ""
	}
	link := c.PublicURL + singleSignOnPath
	if next := c.Form.Get("next"); next != "" {
		link += "?next=" + url.QueryEscape(next)
	}
	return link
}

func startSingleSignOn(c *requestContext) error {
	request, authorizationURL, err := c.Service.StartSingleSignOn(c.ctx)
	if err != nil {
		return c.showSingleSignOnError(err)
	}
	pending := pendingSignIn{Request: request, Next: sanitizeRedirect(c.Form.getText("next")), ExpiresAt: time.Now().Add(pendingLifetime)}
	if len(pending.Next) > maxNextBytes {
		pending.Next = consoleArea
	}
	plaintext, err := json.Marshal(pending)
	if err != nil {
		return err
	}
	c.evictPendingCookies()
	name := pendingCookiePrefix + request.State
	c.setPendingCookie(name, base64.RawURLEncoding.EncodeToString(c.Keyring.Seal(plaintext, []byte(name))), int(pendingLifetime.Seconds()))
	return c.redirect(authorizationURL, "")
}

func finishSingleSignOn(c *requestContext) error {
	response := c.r.URL.Query()
	c.Form.Values = url.Values{}
	pending, ok := c.takePendingSignIn(response.Get("state"))
	if !ok {
		return c.showSingleSignOnError(errSignInExpired)
	}
	c.Form.Set("next", pending.Next)
	session, err := c.Service.FinishSingleSignOn(c.ctx, pending.Request, response)
	if err != nil {
		return c.showSingleSignOnError(err)
	}
	cookie := c.encodeSession(session.Token, session.End)
	cookie.Secure = c.isPublicURLSecure() // a navigation has no Origin header to show that a proxy terminated TLS
	c.setCookie(cookie)
	return c.redirect(pending.Next, "")
}

// takePendingSignIn decodes and deletes the cookie of the sign-in with the given state.
func (c *requestContext) takePendingSignIn(state string) (pending pendingSignIn, ok bool) {
	cookie, err := c.r.Cookie(pendingCookiePrefix + state)
	if err != nil {
		return pending, false
	}
	c.setPendingCookie(cookie.Name, "", -1)
	plaintext, err := c.decryptCookie(cookie.Value, []byte(cookie.Name))
	ok = err == nil && json.Unmarshal(plaintext, &pending) == nil && time.Now().Before(pending.ExpiresAt)
	return pending, ok
}

// evictPendingCookies leaves room for one more cookie. Browsers send the oldest first.
func (c *requestContext) evictPendingCookies() {
	cookies := slices.DeleteFunc(c.r.Cookies(), func(cookie *http.Cookie) bool { return !strings.HasPrefix(cookie.Name, pendingCookiePrefix) })
	for _, cookie := range cookies[:max(len(cookies)-maxPendingCookies+1, 0)] {
		c.setPendingCookie(cookie.Name, "", -1)
	}
}

// setPendingCookie uses SameSite=Lax, because Strict would omit the cookie from the provider's redirect.
func (c *requestContext) setPendingCookie(name, value string, maxAgeSeconds int) {
	http.SetCookie(c.w, &http.Cookie{
		Name: name, Value: value, Path: singleSignOnPath, MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.isPublicURLSecure(),
	})
}

func (c *requestContext) isPublicURLSecure() bool { return strings.HasPrefix(c.PublicURL, "https://") }

// showSingleSignOnError shows err on the sign-in page, where an API key still works.
func (c *requestContext) showSingleSignOnError(err error) error {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok || appErr.Kind == apperr.NotFound {
		return err
	}
	c.status = appErr.Kind.HTTPStatus()
	return c.writePage("sign-in", appErr.Detail)
}
