package webhook

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/strictjson"
)

// SubscriptionReplacement is a validated request to create or replace a subscription.
type SubscriptionReplacement struct {
	Secret  string             // empty to keep or generate one
	Status  SubscriptionStatus // read-only, as in SubscriptionPatch
	body    jsontext.Value
	headers map[string]string
}

// ParseSubscriptionReplacement parses the JSON of a SubscriptionRequest for the given tenant and id. Like a patch, it
// may contain the read-only fields.
func ParseSubscriptionReplacement(body []byte, tenant, id string) (SubscriptionReplacement, error) {
	var fields struct {
		patchFields
		Secret strictjson.NonEmpty `json:"secret"`
	}
	if err := strictjson.Decode(body, &fields); err != nil {
		return SubscriptionReplacement{}, err
	}
	replacement := SubscriptionReplacement{Secret: string(fields.Secret), Status: fields.Status, body: body, headers: fields.Headers}
	return replacement, cmp.Or(fields.checkZeros(), fields.checkImmutable(tenant, id))
}

// MergeInto returns the requested settings. An absent or null field has its value in defaults.
func (r SubscriptionReplacement) MergeInto(defaults Settings) (Settings, error) {
	return mergeIntoDefaults(r.body, r.headers, defaults)
}
