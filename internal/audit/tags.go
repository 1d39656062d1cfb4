package audit

import (
	"slices"
	"strings"
)

// maxTagBytes is the limit for the tag of any event. Truncation only adds candidates, which Filter.Match rejects.
const maxTagBytes = 256

// ListTags returns the tags of the entry's event, which index it by tenant, subscription and actor.
func (e *Entry) ListTags() []string {
	var tags []string
	for _, filter := range []Filter{
		{Tenant: e.Tenant}, {Tenant: e.Tenant, SubscriptionID: e.getSubscriptionID()}, {Actor: e.Actor.ID}, {Actor: e.Actor.Name},
	} {
		if tag := filter.SelectTag(); tag != "" && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// SelectTag returns a tag that every matching entry has, or "" if there is none.
func (f Filter) SelectTag() string {
	var tag string
	switch {
	case f.SubscriptionID != "":
		tag = "subscription:" + f.Tenant + "/" + f.SubscriptionID
	case f.Tenant != "":
		tag = "tenant:" + f.Tenant
	case f.Actor != "":
		tag = "actor:" + f.Actor
	}
	return truncateText(tag, maxTagBytes)
}

func (e *Entry) getSubscriptionID() string {
	if strings.HasPrefix(e.Action, "subscription.") {
		return e.ResourceID
	}
	return ""
}

func truncateText(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
