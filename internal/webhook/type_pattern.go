package webhook

import (
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

// CheckTypePattern accepts an event type, a pattern such as order.*, or *.
func CheckTypePattern(field, pattern string) error {
	if pattern != "*" && CheckEventType(field, strings.TrimSuffix(pattern, ".*")) != nil {
		return apperr.InvalidField(field, "contains %.60q, which is not a type such as order.paid, a pattern such as order.*, or *", pattern)
	}
	return nil
}

// MatchTypePattern reports whether a pattern that CheckTypePattern accepts matches the event type.
func MatchTypePattern(pattern, eventType string) bool {
	prefix, isWildcard := strings.CutSuffix(pattern, "*")
	return pattern == eventType || isWildcard && strings.HasPrefix(eventType, prefix)
}
