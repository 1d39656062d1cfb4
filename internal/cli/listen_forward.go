package cli

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

const (
	redialInterval   = 500 * time.Millisecond
	maxResponseBytes = 1 << 10
)

// forwardClient has no SSRF guard, because the user chooses the address. Like the dispatcher, it ignores proxy
// variables and does not follow redirects. Keep-alive is off, so an application restart leaves no stale connection.
var forwardClient = &http.Client{
	Transport:     &http.Transport{DisableCompression: true, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// newLocalSubscription builds the in-memory subscription that filters, formats and signs events. It is never stored.
func (l *listener) newLocalSubscription(ctx context.Context) (*webhook.Subscription, error) {
	var source client.Subscription
	secret := webhook.Secret{Text: l.secret, Seed: l.deriveKey("seed")}
	if l.subscriptionID != "" {
		var err error
		if source, err = l.tenant.Subscription(ctx, l.subscriptionID); err != nil {
			return nil, err
		}
		if l.secret == "" && l.forwardTo != "" {
			stored, err := l.tenant.Secret(ctx, l.subscriptionID)
			if err != nil {
				return nil, err
			}
			secret.Text = stored.Secret
		}
	}
	patch, err := l.buildSettingsPatch(ctx)
	if err != nil {
		return nil, err
	}
	patch["url"] = expandForwardURL(cmp.Or(l.forwardTo, "localhost"))
	if _, err := webhook.ParseURL("--forward", patch["url"].(string)); err != nil {
		return nil, NewUsageError(l.cmd, err)
	}
	settings, err := applyPatch(source.Settings, patch)
	if err != nil {
		return nil, err
	}
	l.dropConfidential(&settings)
	if secret.Text == "" {
		secret.Text = l.deriveDefaultSecret(settings)
	}

	localSubscription := &webhook.Subscription{ID: "listen", Tenant: l.tenantName, Settings: settings, Secrets: webhook.Secrets{Current: secret}}
	if err := localSubscription.Validate(); err != nil {
		return nil, err
	}
	localSubscription.Prepare()
	return localSubscription, nil
}

// expandForwardURL expands a short local address, such as 3000, :3000/hooks or localhost:3000, to a URL.
func expandForwardURL(input string) string {
	port, _, _ := strings.Cut(strings.TrimPrefix(input, ":"), "/")
	switch {
	case strings.Contains(input, "://"):
		return input
	case port != "" && strings.Trim(port, "0123456789") == "":
		return "http://localhost:" + strings.TrimPrefix(input, ":")
	default:
		return "http://" + input
	}
}

// dropConfidential removes the settings that the API returns masked.
func (l *listener) dropConfidential(settings *webhook.Settings) {
	maps.DeleteFunc(settings.Headers, func(name, value string) bool {
		if value == webhook.Mask && l.forwardTo != "" {
			l.logf("The value of %s is confidential; to send it, add --header '%[1]s: …'.", name)
		}
		return value == webhook.Mask
	})
	if (settings.OAuth2 != nil || settings.TLS != nil) && l.forwardTo != "" {
		l.logf("Forwarded requests use neither the oauth2 nor the tls setting.")
	}
	settings.OAuth2, settings.TLS = nil, nil
}

// deriveKey derives key material from the API key and the tenant, so that the secret is the same on every run.
func (l *listener) deriveKey(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(strings.TrimSpace(l.config.APIKey)))
	mac.Write([]byte("recapito listen " + purpose + " " + l.tenantName))
	return mac.Sum(nil)
}

func (l *listener) deriveDefaultSecret(settings webhook.Settings) string {
	if signer.Encoding(settings.SecretEncoding) == signer.HexSecret {
		return hex.EncodeToString(l.deriveKey("secret"))
	}
	return signer.SecretPrefix + base64.StdEncoding.EncodeToString(l.deriveKey("secret"))
}

// forward sends event once. It retries only dial errors, which occur while the application restarts.
func (l *listener) forward(ctx context.Context, event *webhook.Event) (*client.Attempt, error) {
	for waited := false; ; waited = true {
		attempt := &client.Attempt{Number: 1, StartedAt: time.Now().UTC(), URL: l.localSubscription.SafeURL()}
		err := l.send(ctx, event, attempt)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // url.Error includes the query string, which may hold a secret
		}
		if opErr, ok := errors.AsType[*net.OpError](err); !ok || opErr.Op != "dial" {
			if attempt.DurationMS = int(time.Since(attempt.StartedAt).Milliseconds()); err != nil {
				attempt.Error = err.Error()
			}
			return attempt, ctx.Err()
		}
		if !waited {
			l.logf("Waiting for %s (%v)", attempt.URL, err)
		}
		select {
		case <-time.After(redialInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *listener) send(ctx context.Context, event *webhook.Event, attempt *client.Attempt) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(l.localSubscription.Timeout), webhook.MaxTimeout))
	defer cancel()
	request, err := l.localSubscription.NewRequest(ctx, event, attempt.Number, attempt.StartedAt)
	if err != nil {
		return err
	}
	response, err := forwardClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	bodyPrefix, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)) // only the status code determines the outcome
	attempt.StatusCode, attempt.Response = response.StatusCode, string(bodyPrefix)
	if !l.localSubscription.IsSuccessStatus(response.StatusCode) {
		return errors.New("the endpoint returned " + response.Status)
	}
	return nil
}
