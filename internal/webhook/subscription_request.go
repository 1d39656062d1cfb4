package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

// SubscriptionRequest is a request to create a subscription. Initialize Settings with the subscription defaults.
type SubscriptionRequest struct {
	ID     string `json:"id"`     // generated if empty
	Secret string `json:"secret"` // generated if empty
	Settings
	SkipsEvents bool `json:"-"` // it is created paused, with Subscription.SkipsEvents
}

// ParseSubscriptionRequest parses the JSON of a SubscriptionRequest. Absent and null fields get their values from DefaultSettings.
func ParseSubscriptionRequest(body []byte) (SubscriptionRequest, error) {
	return ParseSubscriptionRequestWithDefaults(body, DefaultSettings())
}

// ParseSubscriptionRequestWithDefaults merges body into defaults. An absent or null field keeps its value there.
// Inside an object, null removes the member, such as a default header.
func ParseSubscriptionRequestWithDefaults(body []byte, defaults Settings) (SubscriptionRequest, error) {
	var fields struct {
		settingsInput
		ID     strictjson.NonEmpty `json:"id"`
		Secret strictjson.NonEmpty `json:"secret"`
	}
	if err := strictjson.Decode(body, &fields); err != nil {
		return SubscriptionRequest{}, err
	}
	settings, err := mergeIntoDefaults(body, fields.Headers, defaults)
	return SubscriptionRequest{ID: string(fields.ID), Secret: string(fields.Secret), Settings: settings}, cmp.Or(fields.checkZeros(), err)
}

// mergeIntoDefaults merges body, whose headers are bodyHeaders, into a copy of defaults.
func mergeIntoDefaults(body []byte, bodyHeaders map[string]string, defaults Settings) (Settings, error) {
	settings := defaults
	settings.Headers = omitOverriddenHeaders(defaults.Headers, bodyHeaders)
	patch, err := omitNullMembers(body)
	if err == nil {
		err = mergeSettings(&settings, patch)
	}
	return settings, err
}

func omitNullMembers(object []byte) (jsontext.Value, error) {
	var members map[string]jsontext.Value
	if err := strictjson.Decode(object, &members); err != nil {
		return nil, err
	}
	maps.DeleteFunc(members, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return json.Marshal(members)
}

// SubscriptionPatch is a validated JSON Merge Patch of a subscription's settings.
type SubscriptionPatch struct {
	Status SubscriptionStatus // read-only: if set, it must equal the subscription's current status
	body   jsontext.Value
	// replacesTransform is set if body has an expression or a preset. A merge would leave the subscription with both.
	replacesTransform bool
}

// ParseSubscriptionPatch validates body as a patch of the subscription with the given tenant and id.
func ParseSubscriptionPatch(body []byte, tenant, id string) (SubscriptionPatch, error) {
	var fields patchFields
	if err := strictjson.Decode(body, &fields); err != nil {
		return SubscriptionPatch{}, err
	}
	patch := SubscriptionPatch{Status: fields.Status, body: body, replacesTransform: fields.Transform != nil && *fields.Transform != Transform{}}
	return patch, cmp.Or(fields.checkZeros(), fields.checkImmutable(tenant, id))
}

// Apply merges the patch into settings. A null field restores its default.
func (p SubscriptionPatch) Apply(settings *Settings) error {
	if p.replacesTransform {
		settings.Transform = nil
	}
	return mergeSettings(settings, p.body)
}

// mergeSettings decodes the merged document over DefaultSettings, so fields that patch removes get their defaults.
func mergeSettings(settings *Settings, patch jsontext.Value) error {
	current, err := json.Marshal(settings)
	if err != nil {
		return fmt.Errorf("encode the settings: %w", err)
	}
	merged, err := strictjson.MergePatch(current, patch)
	if err != nil {
		return fmt.Errorf("merge the settings: %w", err)
	}
	retryBefore := settings.Retry
	*settings = DefaultSettings()
	err = json.Unmarshal(merged, settings)
	settings.Retry.dropReplacedDelays(retryBefore)
	return err
}

// settingsInput uses pointers to distinguish an explicit zero from an absent field, which selects the server's default.
type settingsInput struct {
	Settings
	Timeout *Duration  `json:"timeout"`
	Retry   retryInput `json:"retry"`
}

type retryInput struct {
	Base        *Duration  `json:"base"`
	Cap         *Duration  `json:"cap"`
	Schedule    []Duration `json:"schedule"`
	MaxAttempts *int       `json:"max_attempts"`
}

func (w *settingsInput) checkZeros() error {
	return cmp.Or(checkNotZero("timeout", w.Timeout), w.Retry.checkZeros())
}

func (r *retryInput) checkZeros() error {
	return cmp.Or(checkNotZero("retry.base", r.Base), checkNotZero("retry.cap", r.Cap), checkNotZero("retry.max_attempts", r.MaxAttempts))
}

func checkNotZero[T ~int | ~int64](field string, value *T) error {
	if value != nil && *value == 0 {
		return apperr.InvalidField(field, "must be more than zero; send null for the server's default")
	}
	return nil
}

// patchFields includes the read-only fields, so that a GET response can be edited and sent as a patch.
type patchFields struct {
	settingsInput
	ID     string         `json:"id"`
	Tenant string         `json:"tenant"`
	Secret jsontext.Value `json:"secret"`

	// The server maintains these fields. Their values are ignored, except for Status.
	SubscriptionState
	SkipsEvents bool      `json:"skips_events"`
	PublicKey   string    `json:"public_key"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
	ETag        string    `json:"etag"`
}

func (p *patchFields) checkImmutable(tenant, id string) error {
	switch {
	case p.Secret != nil:
		return apperr.InvalidField("secret", "changes only through the subscription's /secret/rotate, which supports an overlap period")
	case p.ID != "" && p.ID != id:
		return apperr.InvalidField("id", "cannot change; create another subscription")
	case p.Tenant != "" && p.Tenant != tenant:
		return apperr.InvalidField("tenant", "cannot change; create a subscription in the other tenant")
	}
	return nil
}
