package webhook

import (
	"sync/atomic"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/filter"
)

// derivedCache holds values derived from a subscription's settings. Each is built on first use,
// so idle subscriptions cost no compilation time and little memory.
type derivedCache struct {
	filter   atomic.Pointer[filter.Filter]
	template atomic.Pointer[requestTemplate]

	prefersCurrentSecret atomic.Bool // see PrefersCurrentSecret
}

// Prepare enables caching of the subscription's compiled filter, parsed URL and decoded keys.
// The store calls it once for each version of a subscription; after any change it must be called again.
func (s *Subscription) Prepare() { s.cache = &derivedCache{} }

// Candidate is an event being matched against subscriptions. Use one for all of them: their filters
// then share the parsed data and one cost budget. It is not safe for concurrent use.
type Candidate struct {
	Event *Event
	input *filter.Input
}

// MatchResult is the result of Subscription.Match.
type MatchResult = filter.Result

// The results for which a subscription gets a delivery.
const (
	Matched           = filter.Match
	MatchCostExceeded = filter.CostExceeded
)

// Match evaluates the subscription's event types and filter for the event.
func (s *Subscription) Match(candidate *Candidate) filter.Result {
	if !s.MatchesType(candidate.Event.Type) {
		return filter.NoMatch
	}
	if s.Filter == "" {
		return filter.Match
	}
	compiled, err := s.getCompiledFilter()
	if err != nil {
		return filter.CostExceeded // another version of Recapito saved the filter, so its value is unknown too
	}
	if candidate.input == nil {
		candidate.input = filter.NewInput(candidate.Event.Type, candidate.Event.Data, candidate.Event.Tags...)
	}
	return compiled.Evaluate(candidate.input)
}

// MatchesType reports whether one of the subscription's patterns matches the event type.
func (s *Subscription) MatchesType(eventType string) bool {
	for _, pattern := range s.EventTypes {
		if MatchTypePattern(pattern, eventType) {
			return true
		}
	}
	return false
}

func (s *Subscription) getCompiledFilter() (*filter.Filter, error) {
	if s.cache == nil {
		return filter.Compile(s.Filter)
	}
	return loadOrBuild(&s.cache.filter, func() (*filter.Filter, error) { return filter.Compile(s.Filter) })
}

// loadOrBuild returns the value in slot, building it if slot is empty. Concurrent callers may each build an equal value.
func loadOrBuild[T any](slot *atomic.Pointer[T], build func() (*T, error)) (*T, error) {
	if cached := slot.Load(); cached != nil {
		return cached, nil
	}
	built, err := build()
	slot.Store(built)
	return built, err
}

// FilterSize returns the size that the filter counts against its tenant's filter quota.
func (s *Settings) FilterSize() int {
	if s.Filter == "" {
		return 0
	}
	compiled, err := filter.Compile(s.Filter)
	if err != nil {
		return 0 // Match does not evaluate it
	}
	return compiled.Size()
}

func (s *Settings) checkFilter() error {
	if s.Filter == "" {
		return nil
	}
	if err := filter.Check(s.Filter); err != nil {
		return apperr.InvalidField("filter", "%v", err)
	}
	return nil
}
