package svix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/lazyregexp"
)

// A message's channels are tags of its event, and an endpoint's channels are a filter on those tags.
// A message's own tags have tagPrefix, which a channel cannot contain.

const (
	tagPrefix           = "#"
	maxEndpointChannels = 10

	filterStart, filterSeparator, filterEnd = `"`, `" in tags || "`, `" in tags`
)

var getChannelPattern = lazyregexp.New(`^[A-Za-z0-9_.:+-]{1,128}$`)

func checkChannels(channels []string) error {
	for i, channel := range channels {
		if !getChannelPattern().MatchString(channel) {
			return apperr.InvalidField(fmt.Sprintf("channels[%d]", i), "is %.40q; expected 1 to 128 of the characters A-Z, a-z, 0-9 and _ . : + -", channel)
		}
	}
	return nil
}

// formatChannelFilter returns a filter that matches a message with any of the channels. With none, it matches all.
func formatChannelFilter(channels []string) string {
	if len(channels) == 0 {
		return ""
	}
	return filterStart + strings.Join(channels, filterSeparator) + filterEnd
}

// parseChannelFilter is the inverse of formatChannelFilter. It returns nil for any other filter.
func parseChannelFilter(filter string) []string {
	channels := strings.Split(strings.TrimSuffix(strings.TrimPrefix(filter, filterStart), filterEnd), filterSeparator)
	if checkChannels(channels) != nil || formatChannelFilter(channels) != filter {
		return nil
	}
	return channels
}

func joinEventTags(channels, tags []string) []string {
	eventTags := slices.Clone(channels)
	for _, tag := range tags {
		eventTags = append(eventTags, tagPrefix+tag)
	}
	return eventTags
}

func splitEventTags(eventTags []string) (channels, tags []string) {
	for _, eventTag := range eventTags {
		if tag, ok := strings.CutPrefix(eventTag, tagPrefix); ok {
			tags = append(tags, tag)
		} else {
			channels = append(channels, eventTag)
		}
	}
	return channels, tags
}
