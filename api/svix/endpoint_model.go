package svix

import (
	"cmp"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

var endpointFields = fieldNames{"id": "uid", "event_types": "eventTypes", "filter": "channels", "rate_limit.count": "throttleRate"}

var allEventTypes = []string{"*"}

// endpointOut has the event types under their names in both major versions of the SDKs.
type endpointOut struct {
	ID          string            `json:"id"`
	UID         string            `json:"uid,omitempty"`
	URL         string            `json:"url"`
	Description string            `json:"description"`
	Metadata    map[string]string `json:"metadata"`
	Disabled    bool              `json:"disabled"`
	EventTypes  []string          `json:"eventTypes,omitempty"`
	FilterTypes []string          `json:"filterTypes,omitempty"`
	Channels    []string          `json:"channels,omitempty"`
	Version     int               `json:"version"`
	CreatedAt   time.Time         `json:"createdAt"`
	UpdatedAt   time.Time         `json:"updatedAt"`
	throttleOut
}

func newEndpointOut(subscription service.Subscription) *endpointOut {
	out := &endpointOut{
		ID: subscription.ID, UID: deriveUID(endpointIDs.decodeUID(subscription.ID)), URL: subscription.URL,
		Description: subscription.Description, Metadata: subscription.Metadata, Disabled: isDisabled(subscription),
		Channels: parseChannelFilter(subscription.Filter), Version: 1, CreatedAt: subscription.CreatedAt, UpdatedAt: subscription.UpdatedAt,
		throttleOut: newThrottleOut(subscription.RateLimit),
	}
	if !slices.Equal(subscription.EventTypes, allEventTypes) {
		out.EventTypes, out.FilterTypes = subscription.EventTypes, subscription.EventTypes
	}
	return out
}

func isDisabled(subscription service.Subscription) bool {
	return subscription.Status != webhook.Active || subscription.SkipsEvents
}

// endpointIn is the body of PUT and PATCH.
type endpointIn struct {
	UID         *string                     `json:"uid"`
	URL         optional[string]            `json:"url"`
	Description optional[string]            `json:"description"`
	Metadata    optional[map[string]string] `json:"metadata"`
	Disabled    optional[bool]              `json:"disabled"`
	EventTypes  optional[[]string]          `json:"eventTypes"`
	FilterTypes optional[[]string]          `json:"filterTypes"` // its name before version 2 of the SDKs
	Channels    optional[[]string]          `json:"channels"`
	Version     *int                        `json:"version"`
	throttleFields
}

// newEndpointIn is the body of POST.
type newEndpointIn struct {
	endpointIn
	Secret  *string           `json:"secret"`
	Headers map[string]string `json:"headers"`
}

// resetAbsentFields turns a patch into a replacement.
func (in *endpointIn) resetAbsentFields() {
	in.URL.isSet, in.Description.isSet, in.Metadata.isSet, in.Disabled.isSet = true, true, true, true
	in.EventTypes.isSet, in.Channels.isSet, in.ThrottleRate.isSet = true, true, true
}

func (in *endpointIn) applyTo(settings *webhook.Settings) error {
	if in.Version != nil && *in.Version != 1 {
		return apperr.InvalidField("version", "is %d, but Recapito has no endpoint versions; expected 1, or omit it", *in.Version)
	}
	in.URL.assignTo(&settings.URL)
	in.Description.assignTo(&settings.Description)
	in.Metadata.assignTo(&settings.Metadata)
	return cmp.Or(in.applyEventTypes(settings), in.applyChannels(settings), in.applyRate(&settings.RateLimit))
}

func (in *endpointIn) applyEventTypes(settings *webhook.Settings) error {
	current, legacy := in.EventTypes.value, in.FilterTypes.value
	switch {
	case current != nil && legacy != nil && !slices.Equal(current, legacy):
		return apperr.InvalidField("filterTypes", "differs from eventTypes; send one of them")
	case current != nil && len(current) == 0, legacy != nil && len(legacy) == 0:
		return apperr.InvalidField("eventTypes", "is empty; expected at least one event type, or null for all")
	case current != nil:
		settings.EventTypes = current
	case legacy != nil:
		settings.EventTypes = legacy
	case in.EventTypes.isSet || in.FilterTypes.isSet:
		settings.EventTypes = slices.Clone(allEventTypes)
	}
	return nil
}

// applyChannels keeps a filter that was written with Recapito's own API, because endpointOut cannot show it.
func (in *endpointIn) applyChannels(settings *webhook.Settings) error {
	channels, hasOtherFilter := in.Channels.value, settings.Filter != "" && parseChannelFilter(settings.Filter) == nil
	switch {
	case channels != nil && (len(channels) == 0 || len(channels) > maxEndpointChannels):
		return apperr.InvalidField("channels", "has %d items; expected 1 to %d, or null for all messages", len(channels), maxEndpointChannels)
	case channels != nil && hasOtherFilter:
		return apperr.InvalidField("channels", "would replace the subscription's filter expression; remove that first")
	case in.Channels.isSet && !hasOtherFilter:
		settings.Filter = formatChannelFilter(channels)
	}
	return checkChannels(channels)
}
