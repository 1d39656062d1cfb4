package console

import (
	"html/template"
	"slices"
	"strings"
)

// field is a form input, rendered by the templates in partials/fields.html:
//
//	{{template "input" .Form.Field "url" "Endpoint URL" | withHint "The request URL." | markRequired}}
type field struct {
	Name, Label, Value  string
	Error               string
	Hint, Placeholder   string
	Type                string
	Required, Monospace bool
	Options             []option
}

type option struct{ Value, Label string }

// Field returns the named input with its value and its validation error, if any.
func (f form) Field(name, label string) field {
	input := field{Name: name, Label: label, Value: f.Get(name), Type: "text"}
	if f.labels != nil {
		f.labels[name] = label
	}
	if f.HasError(name) {
		input.Error = f.ErrorText()
	}
	return input
}

// IsChecked reports whether value is selected in the named checkbox or radio group.
func (f form) IsChecked(name, value string) bool { return slices.Contains(f.Values[name], value) }

// HasError reports whether f.Error refers to one of the named inputs.
func (f form) HasError(names ...string) bool {
	return f.Error != nil && slices.ContainsFunc(names, func(name string) bool { return matchesField(f.Error.Field, name) })
}

// matchesField reports whether errorField is name or an element of it, such as tags[2] or headers.X-Team.
func matchesField(errorField, name string) bool {
	rest, ok := strings.CutPrefix(errorField, name)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

var fieldFuncs = template.FuncMap{
	"withHint":        func(text string, f field) field { f.Hint = text; return f },
	"withPlaceholder": func(text string, f field) field { f.Placeholder = text; return f },
	"withType":        func(inputType string, f field) field { f.Type = inputType; return f },
	"markRequired":    func(f field) field { f.Required = true; return f },
	"withMonospace":   func(f field) field { f.Monospace = true; return f },
	"withOption": func(value, label string, f field) field {
		f.Options = append(f.Options, option{value, label})
		return f
	},
	"withPresetOptions": func(f field) field {
		f.Options = append(f.Options, presetOptions...)
		return f
	},
	"withOptions": func(options []option, f field) field {
		f.Options = append(f.Options, options...)
		return f
	},
}
