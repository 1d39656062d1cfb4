package webhook

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/filter"
)

// newTestSubscription returns a valid subscription with some of its JSON members replaced.
func newTestSubscription(t testing.TB, members string) *Subscription {
	t.Helper()
	subscription := &Subscription{Settings: DefaultSettings(), Secrets: Secrets{Current: NewSecret("")}}
	subscription.URL = "https://example.com/hooks"
	if err := json.Unmarshal([]byte("{"+members+"}"), subscription, json.RejectUnknownMembers(true)); err != nil {
		t.Fatalf("%s: %v", members, err)
	}
	return subscription
}

func formatSecretMember(text string) string {
	return fmt.Sprintf(`"secrets":{"current":{"text":%q}}`, text)
}

func formatNumberedMembers(count int) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"n%d":"v"`, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

const oauth2Member = `"oauth2":{"token_url":"https://id.example.com/token","client_id":"a","client_secret":"hunter2"}`

func TestValidateAcceptsValidSettings(t *testing.T) {
	t.Parallel()
	for _, members := range []string{
		``,
		`"url":"HTTPS://bücher.example:8443"`,
		`"url":"https://example.com/` + strings.Repeat("a", maxURLBytes-len("https://example.com/")) + `"`,
		`"event_types":["order.*","user:created","*"],"filter":"data.total > 100"`,
		`"signatures":[]`,
		`"signatures":["id-bound","stripe","github","standard","ed25519"]`,
		`"header_names":{"signature":"X-Webhook-Id","id":"Stripe-Signature"}`,
		`"headers":{"authorization":"Bearer a","user-agent":"Acme"}`,
		`"headers":` + formatNumberedMembers(maxHeaders),
		`"timeout":"60s","retry":{"base":"10ms","max_attempts":100},"max_in_flight":1000,"rate_limit":{"count":1,"per":"24h"}`,
		`"retry":{"base":"2h"},"tls":{}`,
		`"secret_encoding":"base64"`,
		formatSecretMember("short"),
		oauth2Member,
	} {
		if err := newTestSubscription(t, members).Validate(); err != nil {
			t.Errorf("%.100s: %v", members, err)
		}
	}
}

func TestValidateRejectsInvalidSettings(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ members, field, reason string }{
		{`"url":""`, "url", "required"},
		{`"url":"example.com/hooks"`, "url", "must start with https://"},
		{`"url":"127.0.0.1:9000/hooks"`, "url", "must start with https://"},
		{`"url":"ftp://example.com"`, "url", "must start with https://"},
		{`"url":"https://:443/"`, "url", "and a host"},
		{`"url":"https://example.com/ "`, "url", "space"},
		{`"url":"\u200bhttps://example.com/"`, "url", "invisible"},
		{`"url":"https://u:hunter2#@example.com/"`, "url", "%23"},
		{`"url":"https://u:hunter2%@example.com/"`, "url", "malformed"},
		{`"url":"https://example.com:65536/"`, "url", "port"},
		{`"url":"https://-ü.example/"`, "url", "international"},
		{`"url":"https://example.com/` + strings.Repeat("a", maxURLBytes) + `"`, "url", "4 KiB"},
		{`"url":"https://u:********@example.com/"`, "url", "mask"},
		{`"description":"` + strings.Repeat("a", maxDescriptionLength+1) + `"`, "description", "1000"},
		{`"metadata":` + formatNumberedMembers(maxMetadataEntries+1), "metadata", "50 entries"},
		{`"metadata":{"":"a"}`, "metadata", "keys"},
		{`"metadata":{"a":"` + strings.Repeat("a", maxMetadataValueLength+1) + `"}`, "metadata", "500"},
		{`"event_types":[]`, "event_types", "must list"},
		{`"event_types":["order*"]`, "event_types", `"order*"`},
		{`"event_types":["*.paid"]`, "event_types", `"*.paid"`},
		{`"event_types":[".*"]`, "event_types", `".*"`},
		{`"filter":"data.total >"`, "filter", "line 1, column 13"},
		{`"secret_encoding":"raw"`, "secret_encoding", "hex"},
		{`"signatures":["md5"]`, "signatures", "timestamped"},
		{`"signatures":["stripe","stripe"]`, "signatures", "twice"},
		{`"signatures":["hex","timestamped"]`, "signatures", "X-Webhook-Signature"},
		{formatSecretMember(strings.Repeat("a", MaxSecretLength+1)), "secret", "256"},
		{formatSecretMember("hunter2hunter2hunter2\n"), "secret", "line break"},
		{formatSecretMember("hunter2hunter2hunter2") + `,"signatures":["standard"]`, "secret", "whsec_"},
		{formatSecretMember("hunter2hunter2hunter2") + `,"signatures":["id-bound"]`, "secret", "at least 32"},
		{formatSecretMember("hunter2hunter2hunter2") + `,"secret_encoding":"hex"`, "secret", "not valid hex"},
		{`"secrets":{"previous":{"text":"hunter2"},"overlap_ends_at":"2999-01-01T00:00:00Z"},"signatures":["standard"]`, "signatures", "end the overlap"},
		{`"header_names":{"signature":"X Sig"}`, "header_names.signature", "not a header name"},
		{`"header_names":{"signature":"Host"}`, "header_names.signature", "reserved"},
		{`"header_names":{"type":"user-agent"}`, "header_names.type", "reserved"},
		{`"header_names":{"id":"X-A","attempt":"x-a"}`, "header_names.attempt", "header_names.id"},
		{`"header_names":{"id":"Webhook-Id"},"signatures":["standard"]`, "header_names.id", "standard"},
		{`"headers":{"HOST":"a"}`, "headers", "reserved"},
		{`"headers":{"content-length":"0"}`, "headers", "reserved"},
		{`"headers":{"x-webhook-signature":"a"}`, "headers", "scheme"},
		{`"headers":{"Stripe-Signature":"a"}`, "headers", "stripe"},
		{`"headers":{"x-sig":"a"},"header_names":{"signature":"X-Sig"}`, "headers", "header_names.signature"},
		{`"headers":{"Authorization":"a","authorization":"hunter2"}`, "headers", "already"},
		{`"headers":{"AUTHORIZATION":"a"},` + oauth2Member, "headers", "OAuth2"},
		{`"headers":{"authorization":"a"},"url":"https://u:hunter2@example.com"`, "headers", "credentials"},
		{`"headers":{"X-A":"hunter2\r\nX-B: b"}`, "headers.X-A", "line break"},
		{`"headers":{"X-A":"********"}`, "headers.X-A", "mask"},
		{`"headers":{"X-A":"` + strings.Repeat("a", maxHeaderValueSize+1) + `"}`, "headers", "16 KiB"},
		{`"headers":` + formatNumberedMembers(maxHeaders+1), "headers", "32"},
		{`"oauth2":{}`, "oauth2.token_url", "required"},
		{`"oauth2":{"token_url":"https://a.example"}`, "oauth2.client_id", "must have"},
		{`"oauth2":{"token_url":"https://a.example","client_id":"a","client_secret":"********"}`, "oauth2.client_secret", "mask"},
		{`"url":"https://u:hunter2@example.com",` + oauth2Member, "oauth2", "keep one"},
		{`"tls":{"ca":"hunter2"}`, "tls.ca", "PEM"},
		{`"tls":{"client_key":"hunter2"}`, "tls", "both"},
		{`"tls":{"client_cert":"a","client_key":"hunter2"}`, "tls", "PEM"},
		{`"tls":{"client_cert":"a","client_key":"********"}`, "tls.client_key", "mask"},
		{`"body":{"id_field":"data"}`, "body.id_field", "not data"},
		{`"body":{"id_field":"a\"b"}`, "body.id_field", "characters"},
		{`"timeout":"61s"`, "timeout", "to 1m"},
		{`"timeout":"-1s"`, "timeout", "from 10ms"},
		{`"retry":{"base":"9ms"}`, "retry.base", "from 10ms"},
		{`"retry":{"base":"2s","cap":"1s"}`, "retry.cap", "from 2s"},
		{`"retry":{"max_attempts":101}`, "retry.max_attempts", "1 to 100"},
		{`"max_in_flight":0`, "max_in_flight", "1 to 1000"},
		{`"rate_limit":{"per":"1s"}`, "rate_limit.count", "from 1"},
		{`"rate_limit":{"count":1}`, "rate_limit.per", "from 1ms"},
	} {
		err := newTestSubscription(t, test.members).Validate()
		appErr, ok := errors.AsType[*apperr.Error](err)
		if !ok || appErr.Kind != apperr.Invalid || appErr.Field != test.field || !strings.Contains(appErr.Detail, test.reason) {
			t.Errorf("%.100s: got %#v, expected %s: %s", test.members, err, test.field, test.reason)
		} else if strings.Contains(appErr.Detail, "hunter2") {
			t.Errorf("%.100s: the error contains a secret: %s", test.members, appErr.Detail)
		}
	}
}

func TestSubscriptionMatches(t *testing.T) {
	t.Parallel()
	candidate := &Candidate{Event: &Event{Type: "order.item.added", Data: []byte(`{"total": 120}`)}}
	for members, expected := range map[string]filter.Result{
		``:                                       filter.Match,
		`"event_types":["a","order.item.added"]`: filter.Match,
		`"event_types":["order.*"]`:              filter.Match,
		`"event_types":["order","order.item","ord.*","order.item.added.*"]`: filter.NoMatch,
		`"filter":"data.total > 100"`:                                       filter.Match,
		`"filter":"data.total > 200"`:                                       filter.NoMatch,
		`"filter":"data.total > 100","event_types":["user.*"]`:              filter.NoMatch,
		`"filter":"syntax from a newer version"`:                            filter.CostExceeded,
	} {
		subscription := newTestSubscription(t, members)
		unprepared := subscription.Match(candidate)
		if subscription.Prepare(); unprepared != expected || subscription.Match(candidate) != expected {
			t.Errorf("%s: expected Match = %v before and after Prepare", members, expected)
		}
	}
}
