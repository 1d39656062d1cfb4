package console

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

// originalInput is a hidden input with a digest of each value that an edit form was opened with.
const originalInput = "original"

// prefillForEdit is prefill for a form whose handler calls mergeConcurrentEdits.
func (f *form) prefillForEdit(stored url.Values) {
	values := maps.Clone(stored)
	values.Set(originalInput, digestInputs(stored).Encode())
	f.prefill(values)
}

// mergeConcurrentEdits is a three-way merge: an input that the user did not change gets its stored value, which may be
// newer than the form. An input that both changed is a conflict; submitting the redisplayed form overwrites it.
func (f *form) mergeConcurrentEdits(stored url.Values) (conflict error) {
	if !f.isSet(originalInput) {
		return nil
	}
	original, _ := url.ParseQuery(f.Get(originalInput)) // a malformed entry counts as an empty value
	current := digestInputs(stored)
	names := slices.Concat(slices.Collect(maps.Keys(original)), slices.Collect(maps.Keys(current)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, submitted := original.Get(name), digestInput(f.Values[name])
		switch {
		case current.Get(name) == before || current.Get(name) == submitted:
		case submitted == before:
			f.Values[name] = stored[name]
		case !f.Has(name): // unchecked, or not an input of this form
		case conflict == nil:
			conflict = withField(name, apperr.New(apperr.Conflict, "edit_conflict",
				"%s was changed to %.200q after you opened this page; save again to replace that value with yours", name, strings.Join(stored[name], ", ")))
		default:
			current.Set(name, before) // the next submission reports it
		}
	}
	f.Set(originalInput, current.Encode())
	return conflict
}

func digestInputs(values url.Values) url.Values {
	digests := url.Values{}
	for name := range values {
		if digest := digestInput(values[name]); digest != "" {
			digests.Set(name, digest)
		}
	}
	return digests
}

// digestInput returns "" for a blank input. It ignores the order of a checkbox group's values.
func digestInput(values []string) string {
	text := strings.TrimSpace(strings.Join(slices.Sorted(slices.Values(values)), "\n"))
	if text == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:8])
}
