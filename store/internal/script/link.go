package script

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/recapito/recapito/store/internal/record"
)

var (
	commentPattern = regexp.MustCompile(`--.*`) // so no string literal may contain "--"
	requirePattern = regexp.MustCompile(`require\('(\w+)'\)`)
	// referencePattern matches Global.member, and its arguments if all are string literals.
	referencePattern = regexp.MustCompile(`\b([A-Z][a-z]\w*)\.(\w+)(\((?:'\w+',?\s*)+\))?`)
	wordPattern      = regexp.MustCompile(`\w+`)
)

// unit is a script, a module or a generated function. Redis has no require, so the last two become local variables.
type unit struct {
	variable, source string
	dependencies     []*unit
	err              error
}

// linker builds scripts. It expands each module once, since most scripts share most of them.
type linker struct {
	files     fs.FS
	layouts   map[string]record.Layout
	constants map[string]record.ConstantGroup

	mu    sync.Mutex
	units map[string]*unit // by variable
}

func newLinker(files fs.FS) *linker {
	return &linker{files: files, layouts: record.Layouts(), constants: record.ConstantGroups(), units: map[string]*unit{}}
}

// link returns lua/NAME.lua, after the modules from lua/lib that it requires and the functions that they reference.
func (l *linker) link(name string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	script, isDefined := l.expandFile("lua/"+name+".lua"), map[*unit]bool{}
	err := script.err
	var prelude strings.Builder
	var defineAll func(units []*unit)
	defineAll = func(units []*unit) {
		for _, u := range units {
			if !isDefined[u] {
				isDefined[u], err = true, errors.Join(err, u.err)
				defineAll(u.dependencies)
				prelude.WriteString("local " + u.variable + " = " + u.source + "\n")
			}
		}
	}
	defineAll(script.dependencies)
	return prelude.String() + script.source, err
}

func (l *linker) expandFile(path string) *unit {
	content, err := fs.ReadFile(l.files, path)
	u := &unit{source: commentPattern.ReplaceAllString(string(content), ""), err: err}
	u.source = referencePattern.ReplaceAllStringFunc(u.source, func(reference string) string {
		match := referencePattern.FindStringSubmatch(reference)
		global, member, fieldNames := match[1], match[2], wordPattern.FindAllString(match[3], -1)
		expression, err := l.generateMember(global, member, fieldNames)
		if err != nil {
			u.err = errors.Join(u.err, fmt.Errorf("%s: %s: %w", path, reference, err))
		}
		if !strings.HasPrefix(expression, "function") {
			return expression
		}
		variable := strings.Join(append([]string{global, member}, fieldNames...), "_")
		return l.addDependency(u, variable, func() *unit { return &unit{source: expression} })
	})
	u.source = requirePattern.ReplaceAllStringFunc(u.source, func(call string) string {
		name := requirePattern.FindStringSubmatch(call)[1]
		return l.addDependency(u, "lib_"+name, func() *unit {
			module := l.expandFile("lua/lib/" + name + ".lua")
			module.source = "(function()\n" + module.source + "end)()"
			return module
		})
	})
	return u
}

// addDependency makes dependent depend on the unit named variable, which it builds on first use. It returns variable.
func (l *linker) addDependency(dependent *unit, variable string, build func() *unit) string {
	if l.units[variable] == nil {
		built := build()
		built.variable, l.units[variable] = variable, built
	}
	dependent.dependencies = append(dependent.dependencies, l.units[variable])
	return variable
}

func (l *linker) generateMember(global, member string, fieldNames []string) (string, error) {
	if layout, ok := l.layouts[global]; ok {
		return generateLayoutMember(layout, member, fieldNames)
	}
	group, ok := l.constants[global]
	if !ok {
		return "", fmt.Errorf("%s is in neither record.Layouts nor record.ConstantGroups", global)
	}
	if value, ok := group.Values[member]; ok {
		return strconv.Itoa(value), nil
	}
	if values, ok := group.Predicates[member]; ok {
		return generatePredicate(values), nil
	}
	return "", fmt.Errorf("%s has no member %s", global, member)
}
