package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
)

// A session cookie holds the API key, portal token or user's token and the session's start and end, encrypted and bound to the cookie path.
// The service validates it on every request, so a revocation or sign-out takes effect on every node.
const (
	sessionCookie          = "recapito_session"
	consoleSessionLifetime = 12 * time.Hour

	maxAnonymousFormBytes = 16 << 10
	// maxFormOverheadBytes is the allowance beyond the event payload, for a schema, an example or certificates.
	maxFormOverheadBytes = 1 << 20
)

var (
	errNoSession          = apperr.New(apperr.Unauthenticated, "no_session", "sign in to continue")
	errSignOutNotRecorded = apperr.New(apperr.Unavailable, "sign_out_not_recorded",
		"this browser is signed out, but the sign-out could not be recorded, so a copy of its cookie remains valid until the session expires")
)

func allowAnonymous(c *requestContext) error { return c.readForm(maxAnonymousFormBytes) }

func requireSession(c *requestContext) error {
	var err error = errNoSession
	for _, session := range c.readSessions() {
		c.session = session
		if c.Principal, err = c.Service.ResumeSession(c.ctx, session); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	if tenant := c.Tenant; tenant != "" {
		if err := c.Principal.Authorize(auth.ViewTenant, tenant); err != nil {
			c.Tenant, c.Can = "", getPermissions(c.Principal, "")
			return err
		}
	}
	c.Can = getPermissions(c.Principal, c.Tenant)
	return c.readSessionForm()
}

func (c *requestContext) readSessionForm() error {
	// Percent-encoding expands a byte to at most three.
	return c.readForm(3 * int64(c.Service.MaxPayload()+maxFormOverheadBytes))
}

// sessionPath returns the cookie path. It differs for each tenant's portal, so that several can be open at once.
func (c *requestContext) sessionPath() string {
	if c.InPortal() {
		return c.BasePath()
	}
	return consoleArea
}

func (c *requestContext) startSession(token string, end time.Time) {
	c.setCookie(c.encodeSession(token, end))
}

func (c *requestContext) encodeSession(token string, end time.Time) *http.Cookie {
	plaintext := fmt.Sprintf("%d,%d %s", end.UnixMilli(), time.Now().UnixNano(), token)
	ciphertext := c.Keyring.Seal([]byte(plaintext), c.associatedData())
	return c.newSessionCookie(base64.RawURLEncoding.EncodeToString(ciphertext))
}

// readSessions decodes the session cookies. A portal that is open in both a tab and a same-site frame sends two.
func (c *requestContext) readSessions() (sessions []auth.Session) {
	for _, cookie := range c.r.CookiesNamed(sessionCookie) {
		if session, err := c.decodeSession(cookie.Value); err == nil {
			sessions = append(sessions, session)
		}
	}
	return sessions
}

func (c *requestContext) decodeSession(value string) (auth.Session, error) {
	plaintext, err := c.decryptCookie(value, c.associatedData())
	if err != nil {
		return auth.Session{}, err
	}
	var end, start int64
	times, token, _ := strings.Cut(string(plaintext), " ")
	_, err = fmt.Sscanf(times, "%d,%d", &end, &start)
	return auth.Session{Token: token, Start: time.Unix(0, start), End: time.UnixMilli(end)}, err
}

func (c *requestContext) decryptCookie(value string, associatedData []byte) ([]byte, error) {
	ciphertext, err := base64.RawURLEncoding.DecodeString(value)
	if err != nil {
		return nil, err
	}
	return c.Keyring.Open(ciphertext, associatedData)
}

func (c *requestContext) associatedData() []byte { return []byte("session " + c.sessionPath()) }

func (c *requestContext) newSessionCookie(value string) *http.Cookie {
	cookie := &http.Cookie{
		Name: sessionCookie, Value: value, Path: c.sessionPath(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: c.r.TLS != nil || strings.HasPrefix(c.r.Header.Get("Origin"), "https://"),
	}
	// A cross-site frame needs a partitioned cookie, which must be Secure. Browsers send Sec-Fetch-Dest
	// only to origins from which they accept Secure cookies: HTTPS and loopback.
	if c.InPortal() && c.InFrame() {
		cookie.SameSite, cookie.Secure, cookie.Partitioned = http.SameSiteNoneMode, true, true
	}
	return cookie
}

// setCookie sets cookie for both spellings of a path with "|" from a tenant name. Cookie paths are compared as text,
// and clients differ in whether they escape that character.
func (c *requestContext) setCookie(cookie *http.Cookie) {
	http.SetCookie(c.w, cookie)
	if unescaped := strings.ReplaceAll(cookie.Path, "%7C", "|"); unescaped != cookie.Path {
		cookie.Path = unescaped
		http.SetCookie(c.w, cookie)
	}
}

func (c *requestContext) promptSignIn() error {
	if c.InPortal() {
		c.status, c.Principal = http.StatusUnauthorized, auth.Principal{}
		return showPortalLogin(c)
	}
	target := consoleArea + "/sign-in"
	if c.r.Method == http.MethodGet && c.Path() != consoleArea {
		target += "?next=" + url.QueryEscape(c.r.URL.RequestURI())
	}
	return c.redirect(target, "")
}

func showSignIn(c *requestContext) error { return c.writePage("sign-in", nil) }

func signIn(c *requestContext) error {
	token := c.Form.getText("key")
	principal, err := c.Service.Authenticate(c.ctx, token)
	if err == nil {
		err = c.Service.RecordSignIn(c.ctx, principal)
	}
	if err != nil {
		return c.redisplayForm(withField("key", err), showSignIn)
	}
	c.startSession(token, time.Now().Add(consoleSessionLifetime))
	return c.redirect(sanitizeRedirect(c.Form.getText("next")), "")
}

// sanitizeRedirect prevents open redirects: it returns target's path and query if the path is under /console/, otherwise /console.
func sanitizeRedirect(target string) string {
	if next, err := url.Parse(target); err == nil {
		if clean := path.Clean(next.Path); strings.HasPrefix(clean, consoleArea+"/") {
			return (&url.URL{Path: clean, RawQuery: next.RawQuery}).String()
		}
	}
	return consoleArea
}

func signOut(c *requestContext) error {
	cookie := c.newSessionCookie("")
	cookie.MaxAge = -1
	c.setCookie(cookie) // before EndSession, so that the browser is signed out even during an outage
	for _, session := range c.readSessions() {
		if err := c.Service.EndSession(c.ctx, session); err != nil {
			c.Logger.Warn().Err(err).Msg("failed to record sign-out")
			return errSignOutNotRecorded
		}
	}
	if c.InPortal() {
		return c.redirect(portalArea, "")
	}
	return c.redirect(consoleArea+"/sign-in", "")
}

// showPortalLogin serves the page that portal links open, which also reports an ended session. The token is in the
// URL fragment, which browsers do not send; script.js removes it from the URL and posts it.
func showPortalLogin(c *requestContext) error { return c.writePage("portal-login", nil) }

func signInToPortal(c *requestContext) error {
	token := c.Form.getText("token")
	principal, err := c.Service.Authenticate(c.ctx, token)
	if err != nil {
		return err
	}
	// Other origins may embed the portal, so it accepts only portal tokens, not API keys.
	if !principal.PortalLink {
		return errNoSession
	}
	if err := c.Service.RecordSignIn(c.ctx, principal); err != nil {
		return err
	}
	c.Tenant = principal.Tenant
	c.startSession(token, principal.ExpiresAt)
	return redirectToEndpoints(c)
}
