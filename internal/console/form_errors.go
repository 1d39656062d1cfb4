package console

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// fieldReference matches a second field that an error names: a compound name such as retry.base, or a range's start.
var fieldReference = regexp.MustCompile(`\b[a-z0-9]+(?:[._][a-z0-9]+)+\b|\bsince$`)

// ErrorText returns the message of f.Error, with the page's labels in place of the API's field names.
func (f form) ErrorText() string {
	subject, rest := "", f.Error.Detail
	if after, ok := strings.CutPrefix(rest, f.Error.Field+" "); ok {
		subject, rest = f.describeField(f.Error.Field)+" ", after
	}
	return subject + fieldReference.ReplaceAllStringFunc(rest, func(name string) string { return cmp.Or(f.labels[name], name) })
}

// describeField returns the label of a field, or of one of its elements: "Tags (item 3)" for tags[2].
func (f form) describeField(path string) string {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		label, ok := f.labels[path[:end]]
		if !ok {
			continue
		}
		element := strings.TrimPrefix(path[end:], ".")
		if index, err := strconv.Atoi(strings.Trim(element, "[]")); err == nil && element[0] == '[' {
			element = "item " + strconv.Itoa(index+1)
		}
		if element == "" {
			return label
		}
		return label + " (" + element + ")"
	}
	return strings.NewReplacer("_", " ", ".", " ").Replace(path)
}
