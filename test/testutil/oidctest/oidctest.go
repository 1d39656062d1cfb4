// Package oidctest runs an OpenID Connect provider on loopback, which approves every valid authentication request.
package oidctest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	signing "github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

// The registered client. The secret has characters that HTTP Basic authentication must form-encode.
const (
	ClientID     = "recapito-console"
	ClientSecret = "test+secret/with:reserved~characters"
)

// Claims is a JSON object. In Behavior, a nil value removes the default member.
type Claims = map[string]any

// Behavior overrides the provider's responses. By default the person is ada@example.com, with the sub "user-1" and no groups.
type Behavior struct {
	Metadata, IDToken, UserInfo Claims
	// Response overrides the query parameters of the redirect to the client.
	Response url.Values

	IsDown, IsUserInfoDown bool
	UsesUnpublishedKey     bool
	RequiresSecretInBody   bool
}

// Provider is a running provider. Its URL is the issuer.
type Provider struct {
	*httptest.Server

	mu       sync.Mutex
	behavior Behavior
	key      ed25519.PrivateKey
	keyID    string
	requests map[string]url.Values // by authorization code
}

// Start starts a provider that serves plain HTTP.
func Start(t testing.TB, behavior Behavior) *Provider {
	p := New(t, behavior)
	p.Start()
	return p
}

// New returns a provider that is not started.
func New(t testing.TB, behavior Behavior) *Provider {
	p := &Provider{behavior: behavior, requests: map[string]url.Values{}}
	p.RotateKey()
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	t.Cleanup(p.Close)
	return p
}

// SetBehavior applies to subsequent requests.
func (p *Provider) SetBehavior(behavior Behavior) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behavior = behavior
}

// RotateKey replaces the signing key.
func (p *Provider) RotateKey() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key, p.keyID = generateKey(), rand.Text()
}

func generateKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil) // the default random source never fails
	return key
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch path := r.URL.Path; {
	case p.behavior.IsDown || path == "/userinfo" && p.behavior.IsUserInfoDown:
		http.Error(w, "maintenance", http.StatusServiceUnavailable)
	case path == "/.well-known/openid-configuration":
		writeJSON(w, http.StatusOK, mergeClaims(Claims{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
			"jwks_uri": p.URL + "/keys", "userinfo_endpoint": p.URL + "/userinfo", "id_token_signing_alg_values_supported": []string{"EdDSA"},
		}, p.behavior.Metadata))
	case path == "/keys":
		publicKey := base64.RawURLEncoding.EncodeToString(p.key[ed25519.SeedSize:])
		writeJSON(w, http.StatusOK, Claims{"keys": []Claims{{"kty": "OKP", "crv": "Ed25519", "kid": p.keyID, "x": publicKey}}})
	case path == "/authorize":
		p.serveAuthorization(w, r)
	case path == "/token":
		p.serveToken(w, r)
	case path == "/userinfo" && r.Header.Get("Authorization") == "Bearer access-token":
		writeJSON(w, http.StatusOK, mergeClaims(Claims{"sub": "user-1"}, p.behavior.UserInfo))
	default:
		http.NotFound(w, r)
	}
}

func (p *Provider) serveAuthorization(w http.ResponseWriter, r *http.Request) {
	request, code := r.URL.Query(), rand.Text()
	if request.Get("client_id") != ClientID || request.Get("response_type") != "code" || request.Get("code_challenge_method") != "S256" {
		http.Error(w, "expected the registered client_id, response_type code and code_challenge_method S256", http.StatusBadRequest)
		return
	}
	p.requests[code] = request
	response := url.Values{"code": {code}, "state": {request.Get("state")}, "iss": {p.URL}}
	maps.Copy(response, p.behavior.Response)
	http.Redirect(w, r, request.Get("redirect_uri")+"?"+response.Encode(), http.StatusFound)
}

func (p *Provider) serveToken(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	secret, _ = url.QueryUnescape(secret)
	if p.behavior.RequiresSecretInBody {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	request, found := p.requests[r.PostFormValue("code")]
	delete(p.requests, r.PostFormValue("code"))
	if id != ClientID || secret != ClientSecret {
		writeJSON(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
		return
	}
	if !found || request.Get("redirect_uri") != r.PostFormValue("redirect_uri") ||
		request.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		writeJSON(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	payload, _ := json.Marshal(mergeClaims(Claims{
		"iss": p.URL, "aud": ClientID, "sub": "user-1", "email": "ada@example.com", "nonce": request.Get("nonce"),
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}, p.behavior.IDToken))
	key := p.key
	if p.behavior.UsesUnpublishedKey {
		key = generateKey()
	}
	writeJSON(w, http.StatusOK, Claims{"token_type": "Bearer", "access_token": "access-token", "id_token": signing.SignIDToken(key, p.keyID, "EdDSA", string(payload))})
}

func mergeClaims(defaults, overrides Claims) Claims {
	maps.Copy(defaults, overrides)
	maps.DeleteFunc(defaults, func(_ string, value any) bool { return value == nil })
	return defaults
}

func writeJSON(w http.ResponseWriter, status int, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has disconnected
}
