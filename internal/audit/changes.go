package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	maxValueBytes = 512
	// An object with more changed members is listed as one change, which bounds the size of an entry.
	maxChangedMembers = 16
)

// Change is one changed field. Before or After is absent if the field was unset.
type Change struct {
	Field  string         `json:"field"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// The values of visibleFields, and of their members, are recorded. Every other value is masked, so that a new field is
// confidential by default. Free text such as description, metadata, filter and transform.expression can hold a secret.
var visibleFields = strings.Fields(`
	event_types secret_encoding signatures header_names body transform.preset method content_type http_version
	success_statuses timeout retry max_in_flight rate_limit batch ordered circuit_breaker oauth2.scopes
	name role expires_at color frame_origins display_name limits channels request_format
	annotations.archived annotations.deprecated annotations.group`)

// urlFields are recorded without their credentials, path and query.
var urlFields = []string{"url", "oauth2.token_url"}

// opaqueFields hold users' JSON, whose members are not compared separately.
var opaqueFields = []string{"schema", "example", "annotations.schemas"}

// SetChanges records the differences between the JSON objects of before and after. Pass unmasked values, so that a
// changed secret is detected, and nil for a resource that does not exist.
func (e *Entry) SetChanges(before, after any) {
	e.Changes = compareValues("", Snapshot(before), Snapshot(after))
}

// Snapshot returns the JSON of value. Pass it to SetChanges in place of a value that is modified in place.
func Snapshot(value any) jsontext.Value {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil // the store rejects such a value too
	}
	return encoded
}

func compareValues(field string, before, after jsontext.Value) []Change {
	before, after = normalizeUnset(before), normalizeUnset(after)
	if slices.Equal(before, after) {
		return nil
	}
	whole := []Change{{Field: field, Before: maskValue(field, before), After: maskValue(field, after)}}
	beforeMembers, wasObject := decodeMembers(before)
	afterMembers, isObject := decodeMembers(after)
	if !wasObject || !isObject || slices.Contains(opaqueFields, field) {
		return whole
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(beforeMembers)), maps.Keys(afterMembers))
	slices.Sort(names)
	var changes []Change
	for _, name := range slices.Compact(names) {
		path := strings.TrimPrefix(field+"."+truncateText(name, 128), ".")
		changes = append(changes, compareValues(path, beforeMembers[name], afterMembers[name])...)
	}
	if field != "" && len(changes) > maxChangedMembers {
		return whole
	}
	return changes
}

func normalizeUnset(value jsontext.Value) jsontext.Value {
	if slices.Contains([]string{"null", `""`, "[]", "{}"}, string(value)) {
		return nil
	}
	return value
}

// decodeMembers treats an unset value as an empty object.
func decodeMembers(value jsontext.Value) (members map[string]jsontext.Value, isObject bool) {
	isObject = value == nil || value.Kind() == '{' && json.Unmarshal(value, &members) == nil
	return members, isObject
}

func maskValue(field string, value jsontext.Value) jsontext.Value {
	isVisible := slices.ContainsFunc(visibleFields, func(visible string) bool {
		return field == visible || strings.HasPrefix(field, visible+".")
	})
	var url string
	switch {
	case value == nil:
		return nil
	case slices.Contains(urlFields, field) && json.Unmarshal(value, &url) == nil:
		return Snapshot(webhook.MaskURLPath(url))
	case !isVisible:
		return Snapshot(webhook.Mask)
	case len(value) > maxValueBytes:
		return Snapshot(truncateText(string(value), maxValueBytes) + "…")
	}
	return value
}
