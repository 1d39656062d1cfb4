package egress

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

const maxTokenResponseBytes = 1 << 20

// tokenRequest holds the settings that determine a token request. It is comparable.
type tokenRequest struct {
	url, clientID, clientSecret string
	form                        string // URL-encoded, without the client's credentials
	userAgent                   string
}

func newTokenRequest(sub *webhook.Subscription) tokenRequest {
	settings := sub.OAuth2
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(settings.Scopes) > 0 {
		form.Set("scope", strings.Join(settings.Scopes, " "))
	}
	for name, value := range settings.Params {
		form.Set(name, value)
	}
	// Firewalls block net/http's default User-Agent, and some allow only the one that deliveries have.
	return tokenRequest{settings.TokenURL, settings.ClientID, settings.ClientSecret, form.Encode(), sub.ResolveUserAgent()}
}

// authStyle is a way to send the client's credentials. Nothing announces which one a provider accepts.
type authStyle int

const (
	unknownAuthStyle   authStyle = iota
	basicAuth                    // form-encoded before base64, as RFC 6749 requires
	formAuth                     // in the body
	unescapedBasicAuth           // as curl --user sends them
)

// tokenFetcher makes token requests. It is not safe for concurrent use.
type tokenFetcher struct {
	client *Client
	tokenKey
	acceptedStyle authStyle // the style of the last request, if it succeeded
}

// fetch tries each authStyle until the provider accepts the client. If none succeeds, it returns the first error
// that is not just a rejection of the style, or else the first error.
func (f *tokenFetcher) fetch(ctx context.Context) (token, error) {
	var reported *tokenStatusError
	for _, style := range f.listAuthStyles() {
		issued, err := f.send(ctx, style)
		if err == nil {
			f.acceptedStyle = style
			return issued, nil
		}
		status, isStatus := errors.AsType[*tokenStatusError](err)
		if !isStatus || status.isThrottled() {
			return token{}, err
		}
		f.acceptedStyle = unknownAuthStyle
		if reported == nil || reported.mayRejectAuthStyle() && !status.mayRejectAuthStyle() {
			reported = status
		}
		if status.isFinal() {
			break
		}
	}
	return token{}, reported
}

func (f *tokenFetcher) listAuthStyles() []authStyle {
	if f.acceptedStyle != unknownAuthStyle {
		return []authStyle{f.acceptedStyle}
	}
	if credentials := f.clientID + f.clientSecret; url.QueryEscape(credentials) != credentials {
		return []authStyle{basicAuth, formAuth, unescapedBasicAuth}
	}
	return []authStyle{basicAuth, formAuth}
}

// send makes one token request. It goes through the Client, so the guard, the proxy and the TLS settings apply.
func (f *tokenFetcher) send(ctx context.Context, style authStyle) (token, error) {
	request, err := f.newRequest(ctx, style)
	if err != nil {
		return token{}, err
	}
	response, err := f.client.roundTripWithFallback(request, f.poolKey)
	if err != nil {
		return token{}, errors.Join(ctx.Err(), err)
	}
	defer response.Body.Close()
	var body []byte
	if response.StatusCode != http.StatusSwitchingProtocols { // its body is the raw connection, which has no deadline
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxTokenResponseBytes)); err != nil {
			return token{}, errors.Join(ctx.Err(), err)
		}
	}
	return parseTokenResponse(response, body)
}

func (f *tokenFetcher) newRequest(ctx context.Context, style authStyle) (*http.Request, error) {
	target, err := webhook.ParseURL("oauth2.token_url", f.url)
	if err != nil {
		return nil, err
	}
	form, urlCredentials := f.form, target.User
	target.User = nil
	if style == formAuth {
		form += "&" + url.Values{"client_id": {f.clientID}, "client_secret": {f.clientSecret}}.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}, "User-Agent": {f.userAgent}}
	switch {
	case style == basicAuth:
		request.SetBasicAuth(url.QueryEscape(f.clientID), url.QueryEscape(f.clientSecret))
	case style == unescapedBasicAuth:
		request.SetBasicAuth(f.clientID, f.clientSecret)
	case urlCredentials != nil:
		password, _ := urlCredentials.Password()
		request.SetBasicAuth(urlCredentials.Username(), password)
	}
	return request, nil
}
