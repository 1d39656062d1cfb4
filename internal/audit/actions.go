package audit

import (
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// actions lists every Entry.Action, in the order of the table in docs/audit.md.
var actions = []string{
	"subscription.created", "subscription.updated", "subscription.deleted", "subscription.paused", "subscription.resumed",
	"subscription.secret_read", "subscription.secret_rotated", "subscription.previous_secret_deleted",
	"delivery.resent", "delivery.sent_now", "dead_letter.redriven", "dead_letter.discarded",
	"subscription.replayed", "subscription.retries_sent_now", "dead_letter.bulk_redriven", "dead_letter.bulk_purged",
	"event.erased", "event.bulk_erased", "tenant.deleted",
	"tenant.created", "tenant.updated", "subscription_defaults.updated", "portal_settings.updated", "event_type.saved", "event_type.deleted",
	"api_key.created", "api_key.revoked", "portal_link.created", "portal_link.revoked", "session.started",
	"broadcast.created", "broadcast.cancelled", "invalid_message.retried", "invalid_message.discarded",
	"store.exported", "store.imported", "store.reencrypted", "store.repaired",
}

// CheckActionPattern rejects a pattern that matches no action, because its empty result would suggest that nothing happened.
func CheckActionPattern(field, pattern string) error {
	if err := webhook.CheckTypePattern(field, pattern); err != nil {
		return err
	}
	if slices.ContainsFunc(actions, func(action string) bool { return webhook.MatchTypePattern(pattern, action) }) {
		return nil
	}
	patternResource, _, _ := strings.Cut(pattern, ".")
	var resourceActions, resourcePatterns []string
	for _, action := range actions {
		resource, _, _ := strings.Cut(action, ".")
		if resource == patternResource {
			resourceActions = append(resourceActions, action)
		}
		if !slices.Contains(resourcePatterns, resource+".*") {
			resourcePatterns = append(resourcePatterns, resource+".*")
		}
	}
	if resourceActions != nil {
		return apperr.InvalidField(field, "is %q; expected %s.* or one of %s", pattern, patternResource, strings.Join(resourceActions, ", "))
	}
	return apperr.InvalidField(field, "is %q; expected an action such as %s, or one of %s", pattern, actions[0], strings.Join(resourcePatterns, ", "))
}
