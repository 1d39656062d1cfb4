package sso

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	requestTimeout   = 10 * time.Second
	maxResponseBytes = 1 << 20
	// metadataTTL also bounds how long a signing key is trusted after the provider has withdrawn it.
	metadataTTL = time.Hour
)

// metadata is the result of discovery.
type metadata struct {
	provider *oidc.Provider
	oauth    oauth2.Config
	loadedAt time.Time
}

// Discover loads the provider's metadata, unless it is cached. Calling it is optional: it reports a fault before the first sign-in.
func (c *Client) Discover(ctx context.Context) error {
	_, err := c.getMetadata(ctx)
	return err
}

// getMetadata does not cache a failure, so sign-in resumes as soon as the provider does.
func (c *Client) getMetadata(ctx context.Context) (*metadata, error) {
	if cached := c.metadata.Load(); cached != nil && time.Since(cached.loadedAt) < metadataTTL {
		return cached, nil
	}
	// Anonymous requests start sign-ins, so they share one request to the provider.
	results := c.discoveries.DoChan("", func() (any, error) {
		loaded, err := c.loadMetadata(context.WithoutCancel(ctx))
		if err != nil {
			return nil, fmt.Errorf("discover %s: %w", c.config.Issuer, err)
		}
		c.metadata.Store(loaded)
		return loaded, nil
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-results:
		loaded, _ := result.Val.(*metadata) // nil on error
		return loaded, result.Err
	}
}

func (c *Client) loadMetadata(ctx context.Context) (*metadata, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, c.httpClient), c.config.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf("the provider's issuer is %q; expected --oidc-issuer to be identical", mismatch.Discovered)
	}
	if err != nil {
		return nil, err
	}
	var supported struct {
		Scopes      []string `json:"scopes_supported"`
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	if err := provider.Claims(&supported); err != nil {
		return nil, err
	}
	endpoint := provider.Endpoint()
	authURL, err := url.Parse(endpoint.AuthURL)
	if err == nil {
		err = checkEncrypted(authURL)
	}
	if err != nil {
		return nil, fmt.Errorf("authorization_endpoint: %w", err)
	}
	// The style is explicit because oauth2 would detect it by sending the single-use code twice.
	endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if slices.Contains(supported.AuthMethods, "client_secret_post") && !slices.Contains(supported.AuthMethods, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &metadata{provider: provider, loadedAt: time.Now(), oauth: oauth2.Config{
		ClientID: c.config.ClientID, ClientSecret: c.config.ClientSecret,
		Endpoint: endpoint, RedirectURL: c.redirectURL, Scopes: c.selectScopes(supported.Scopes),
	}}, nil
}

// selectScopes requests the groups scope only if the provider lists it: Okta's org server sends no groups without it,
// while Google, Entra ID and Cognito reject a request that has it.
func (c *Client) selectScopes(supported []string) []string {
	scopes := slices.Clone(c.config.Scopes)
	if len(scopes) == 0 {
		scopes = []string{oidc.ScopeProfile, oidc.ScopeEmail}
		if slices.Contains(supported, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = slices.Insert(scopes, 0, oidc.ScopeOpenID)
	}
	return scopes
}

// newHTTPClient does not use package egress: the operator chooses the provider, which is often on a private network.
func newHTTPClient(config Config) *http.Client {
	return &http.Client{Timeout: requestTimeout, Transport: checkedTransport{&http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, // a token request cannot be retried after an idle connection turns out to be closed
	}}}
}

// checkedTransport applies checkEncrypted and maxResponseBytes to every request, including redirects.
type checkedTransport struct{ next http.RoundTripper }

func (t checkedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkEncrypted(request.URL); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}
