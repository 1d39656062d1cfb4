package filter

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

const orderJSON = `{
	"total": 120, "tax": 20.5, "paid": true, "note": null, "currency": "EUR", "caf\u00e9": "cr\u00e8me",
	"id": 9007199254740993, "serial": 18446744073709551615, "placed": "2027-01-02T18:00:00Z",
	"customer": {"email": "ada@example.com", "tags": ["vip", "new"], "first-name": "Ada"},
	"items": [{"sku": "A-1", "count": 2}, {"sku": "B-2", "count": 1.0}]
}`

func mustCompile(t testing.TB, text string) *Filter {
	t.Helper()
	filter, err := Compile(text)
	if err := cmp.Or(Check(text), err); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return filter
}

// expectedMatches maps each expression to its result for orderJSON.
var expectedMatches = map[string]bool{
	`type == "order.paid"`:       true,
	`type.startsWith("refund.")`: false,
	`data.total > 100`:           true,
	`data.total > 120.5`:         false,
	`data.tax > 20`:              true,
	`data.total == 120.0`:        true,
	`data.paid`:                  true,
	`data.currency`:              false,
	`data.note == null`:          true,
	`data["café"] == "crème"`:    true,

	`data.id == 9007199254740993`:           true,
	`data.id == 9007199254740992`:           false,
	`data.id > 9007199254740992`:            true,
	`data.id in [9007199254740992]`:         false,
	`data.serial == 18446744073709551615u`:  true,
	`data.serial == 18446744073709551614u`:  false,
	`data.total + data.tax == 140.5`:        true,
	`data.tax * 2 == 41`:                    true,
	`data.total * 0.5 - data.tax / 2.0 > 1`: true,
	`int(data.tax * 2) == 41`:               true,
	`type.size() > 0 && .data.total > 100`:  true,
	`data.currency + "!" == "EUR!"`:         true,
	`data.currency * 2 == 1`:                false,
	`data.total + data.missing > 0`:         false,

	`data.missing == 1`:                  false,
	`data.missing != 1`:                  false,
	`!(data.missing.deeper > 1)`:         false,
	`data.missing == 1 || data.paid`:     true,
	`!has(data.missing)`:                 true,
	`has(data.customer.email)`:           true,
	`data.currency > 5`:                  false,
	`data.total / 0 == 1`:                false,
	`data.items[7].sku == "A-1"`:         false,
	`data.items[1].sku == "B-2"`:         true,
	`data.currency in ["EUR", "CHF"]`:    true,
	`"vip" in data.customer.tags`:        true,
	`"email" in data.customer`:           true,
	`size(data.items) == 2`:              true,
	`data.customer.tags == ["vip"]`:      false,
	`data.items[0] != data.items[1]`:     true,
	`{"EUR": 100}[data.currency] == 100`: true,

	`data.customer["first-name"] == "Ada"`:                          true,
	`data.customer.email.matches("^[a-z]+@example\\.com$")`:         true,
	`data.currency.matches("(?i)^usd$|^eur$")`:                      true,
	`data.currency.matches("^UR")`:                                  false,
	`matches(data.customer.email, "^bob")`:                          false,
	`data.items.exists(i, i.sku == "B-2" && i.count == 1)`:          true,
	`data.items.exists(data, data.sku == "B-2" && .data.paid)`:      true,
	`data.items.all(i, i.count > 1)`:                                false,
	`data.items.exists_one(i, i.count > 1)`:                         true,
	`data.items.filter(i, i.count > 1).map(i, i.sku) == ["A-1"]`:    true,
	`data.customer.exists(key, data.customer[key] == "Ada")`:        true,
	`(data.paid ? data.customer : data).email.contains("@")`:        true,
	`timestamp(data.placed) > timestamp("2027-01-01T00:00:00Z")`:    true,
	`(timestamp(data.placed) + duration("1h")).getHours("UTC") < 1`: false,
}

func TestMatches(t *testing.T) {
	t.Parallel()
	for text, expected := range expectedMatches {
		input := NewInput("order.paid", []byte(orderJSON))
		if got := mustCompile(t, text).Evaluate(input) == Match; got != expected || input.meter.spent > input.meter.limit {
			t.Errorf("%s: got %v for %d units, expected %v", text, got, input.meter.spent, expected)
		}
	}
}

func TestDataMayBeAnyValue(t *testing.T) {
	t.Parallel()
	for data, text := range map[string]string{
		`7`: `data == 7`, ` "a" `: `data == "a"`, `null`: `data == null`, `[[1]]`: `data[0][0] == 1`, `1e999`: `data > 1`,
		`{"a":1,"a":2}`: `data.a == 2`, `"\ud83d cut"`: `data.endsWith(" cut")`,
	} {
		if mustCompile(t, text).Evaluate(NewInput("a", []byte(data))) != Match {
			t.Errorf("%s does not match %s", text, data)
		}
		if mustCompile(t, `data.total > 0`).Evaluate(NewInput("a", []byte(data))) != NoMatch {
			t.Errorf("data.total > 0 matches %s, expected no match", data)
		}
	}
}

func TestCheckReportsPositionAndCause(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		`data.total >`:                "line 1, column 13",
		"data.paid &&\n  total > 1":   "line 2, column 3: undeclared reference to 'total'",
		`data.total = 1`:              "line 1, column 12",
		`type > 1`:                    "column 6: found no matching overload",
		`type`:                        "true or false",
		`type.matches("(")`:           "column 14: error parsing regexp",
		`type.matches(data.pattern)`:  "must be a string literal",
		`type.matches("(abc){1000}")`: "too large",
		`type.matches()`:              "no matching overload",
		`{data.a: 1} == data`:         "keys of a map must be literals",

		`type.matches(r"(?i)[B-\x{1e942}]")`:                                    "ignores case",
		`type.matches("` + strings.Repeat("a", maxPatternBytes+1) + `")`:        "at most 512 bytes",
		`type.matches(r"` + strings.Repeat(`\pL`, maxWideClasses+1) + `")`:      "at most 8 classes",
		`type.matches("(?i)` + strings.Repeat(`[а-я]`, maxWideClasses+1) + `")`: "at most 8 classes",
		strings.Repeat("[] == [] ||", maxContainers) + "true":                   "at most 32 lists",
		`timestamp("yesterday") < timestamp(data.at)`:                           "invalid timestamp",
		strings.Repeat("(", 100) + "true" + strings.Repeat(")", 100):            "recursion",
		"[1]" + strings.Repeat(".map(a, a)", maxLoops+1) + " == []":             "at most 8 times",
		`type == "` + strings.Repeat("a", MaxLength) + `"`:                      "longer than 2048 bytes",
	} {
		if err := Check(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60s: got %v, expected %q", text, err, expected)
		}
	}
}

// Under the race detector, this fails in about one run of four if checkTypes omits its warm-up.
func TestConcurrentTypeChecksWithUnknownName(t *testing.T) {
	t.Parallel()
	for range 20 {
		fresh, err := newCompiler()
		if err != nil {
			t.Fatal(err)
		}
		var checkErr error
		var checkDone atomic.Bool
		go func() {
			checkErr = fresh.checkTypes(`dta`)
			checkDone.Store(true)
		}()
		for !checkDone.Load() {
			if err := fresh.checkTypes(strings.Repeat(`[1].all(n, n > 0) && `, maxLoops) + `true`); err != nil {
				t.Fatal(err)
			}
		}
		if checkErr == nil {
			t.Fatal("checkTypes accepted an unknown name")
		}
	}
}

func TestConcurrentCallersShareOneCompilation(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("data.shared > 1 || ", 100) + "false"
	var filters [16]*Filter
	var callers sync.WaitGroup
	for i := range filters {
		callers.Go(func() { filters[i], _ = Compile(text) })
	}
	callers.Wait()
	for i, filter := range filters {
		if filter == nil || filter != filters[0] {
			t.Fatalf("caller %d got %p, and the first %p", i, filter, filters[0])
		}
	}
}

func TestCompilesEachTextOnce(t *testing.T) {
	t.Parallel()
	first, second := mustCompile(t, `data.once == 1`), mustCompile(t, `data.once == 1`)
	if first != second {
		t.Error("the same text was compiled twice")
	}
}

func TestUnreferencedFilterIsEvicted(t *testing.T) {
	t.Parallel()
	const text = `data.dropped`
	mustCompile(t, text)
	runtime.GC()
	if getCachedFilter(text) != nil {
		t.Error("the filter is still cached after garbage collection")
	}
}

func TestCheckCachesFilter(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // garbage collection would clear the weak pointer
	const text = `data.checked`
	if err := Check(text); err != nil || getCachedFilter(text) == nil {
		t.Errorf("the filter is not cached after Check; error: %v", err)
	}
}

func TestSizesAreAsDocumented(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]int{
		`data.all(n, n)`:   9 + 100,
		`data.total > 100`: 4,
		`data.note == "` + strings.Repeat("x", 640) + `"`: 4 + 10,
		`type.matches("a{800}")`:                          3 + 6 + 200,
		`type.matches(r"\pL")`:                            3 + 3 + 100,
	} {
		if got := mustCompile(t, text).Size(); got != expected {
			t.Errorf("%.40s has size %d, expected %d", text, got, expected)
		}
	}
}

func TestRepeatedCharacterClassIsNotCopied(t *testing.T) {
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := compile(`type.matches(r"^\pL{990}$")`); err != nil {
			t.Fatal(err)
		}
	})
	if allocations >= 990 {
		t.Errorf("compiling made %v allocations", allocations)
	}
}

func buildLargeEvent() []byte {
	var numbers, members []string
	for i := range 5000 {
		numbers = append(numbers, fmt.Sprint(i))
		members = append(members, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	return fmt.Appendf(nil, `{"total":1,"text":%q,"list":[%s],"wide":{%s}}`,
		strings.Repeat("ab", 50_000), strings.Join(numbers, ","), strings.Join(members, ","))
}

// expensiveFilters are all false, and would take from seconds to years to evaluate without the meter.
var expensiveFilters = map[string]string{
	"nested loops":       `data.list.exists(a, data.list.exists(b, data.list.exists(c, false)))`,
	"loops over a map":   `data.wide.exists(a, !data.wide.exists(b, true)) || data.wide.exists(a, data.wide.exists(b, false))`,
	"loops that fail":    `data.list.exists(a, data.list.exists(b, b.missing))`,
	"one large match":    `data.text.matches("(a|b|ab){150}c")`,
	"matches in a loop":  `data.list.exists(a, "` + strings.Repeat("ab", 500) + `".matches("(a|b|ab){150}c"))`,
	"searches in a loop": `data.list.exists(a, data.text.contains("abc"))`,
	"sizes in a loop":    `data.list.exists(a, size(data.text) == 0)`,
	"members in a loop":  `data.list.exists(a, -1 in data.list)`,
	"keys in a loop":     `data.list.exists(a, data.wide[data.text] == 1)`,
	"comparisons":        `data.list.exists(a, data != (a > 0 ? data : data))`,
	"time zones":         `data.list.exists(a, timestamp(a).getHours("Europe/Rome") < 0)`,
	"growing strings":    `[data.text]` + strings.Repeat(`.map(s, s+s+s+s+s+s+s+s)`, 7) + `[0] == ""`,
	"growing lists":      `-1 in [data.list]` + strings.Repeat(`.map(l, l+l+l+l+l+l+l+l)`, 7) + `[0]`,
	"shared sublists":    `[1]` + strings.Repeat(`.map(l, [`+strings.Repeat("l,", 40)+`l])`, 7) + `.exists(l, l != l)`,
}

func TestExpensiveFiltersExceedTheBudget(t *testing.T) {
	t.Parallel()
	data := buildLargeEvent()
	for name, text := range expensiveFilters {
		if mustCompile(t, text).Evaluate(NewInput("a", data)) != CostExceeded {
			t.Errorf("%s: expected the filter to exceed its budget", name)
		}
	}
}

func TestOrdinaryFiltersFitTheBudgetOnLargeEvents(t *testing.T) {
	t.Parallel()
	data := buildLargeEvent()
	for _, text := range []string{
		`data.list.exists(n, n < 0)`, `-1 in data.list`, `data.text.contains("abc")`, `data.text.matches("c$")`,
		`size(data.list.filter(n, n % 2 == 0)) == 0`, `data.wide.exists(key, key == "")`,
	} {
		if mustCompile(t, text).Evaluate(NewInput("a", data)) != NoMatch {
			t.Errorf("%s exceeded its budget", text)
		}
	}
}

func TestThousandListSearchesFitSharedBudget(t *testing.T) {
	t.Parallel()
	input := NewInput("a", []byte(`{"items":[`+strings.Repeat(`{"sku":"A-1"},`, 499)+`{"sku":"A-2"}]}`))
	search := mustCompile(t, `data.items.exists(item, item.sku == "B-1")`)
	for i := range 1000 {
		if search.Evaluate(input) != NoMatch {
			t.Fatalf("filter %d exceeded its budget", i+1)
		}
	}
}

func TestExhaustedSharedBudgetDoesNotAffectCheapFilters(t *testing.T) {
	t.Parallel()
	input := NewInput("a", buildLargeEvent())
	expensive, spent := mustCompile(t, expensiveFilters["nested loops"]), 0
	const subscriptions = 1000
	for range subscriptions {
		expensive.Evaluate(input)
		spent += input.meter.limit
	}
	if maxSpent := sharedBudget + subscriptions*exemptCost; spent > maxSpent {
		t.Errorf("the filters spent %d units, expected at most %d", spent, maxSpent)
	}
	for _, text := range []string{`data.total > 100`, `data.wide.k4999 == 0`, `data.text.startsWith("b")`, `size(data.list) == 0`, `"x" in data.wide`} {
		if mustCompile(t, text).Evaluate(input) != NoMatch {
			t.Errorf("%s: expected NoMatch after the shared budget was exhausted", text)
		}
	}
}

// FuzzFilter compares Compile with a reference: CEL's default parser and its type checker.
func FuzzFilter(f *testing.F) {
	for _, text := range expensiveFilters {
		f.Add(text)
	}
	for text := range expectedMatches {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if Check(text) != nil {
			return
		}
		got, err := evaluate(mustCompile(t, text))
		if err != nil && strings.HasPrefix(err.Error(), "internal error") {
			t.Fatalf("%s panicked: %v", text, err)
		}
		// The type checker infers int for data.tax * 2, so the reference fails on some arithmetic that Compile allows.
		if expected, err := evaluate(compileReference(t, text)); err == nil && got != expected {
			t.Errorf("%s: got %v, expected %v", text, got, expected)
		}
	})
}

func compileReference(t *testing.T, text string) *Filter {
	t.Helper()
	compiler, _ := getCompiler()
	checked, issues := compiler.env.Compile(text)
	if issues.Err() != nil {
		t.Skipf("%s mixes number types, which standard CEL rejects: %v", text, issues.Err())
	}
	compiler.prepareForPlanning(checked.NativeRep(), text)
	model := newCostModel(filterDialect, issues)
	cost := model.estimateCost(ast.NavigateAST(checked.NativeRep()))
	filter, err := (&parsedFilter{compiler: compiler, tree: checked.NativeRep(), costModel: model, cost: cost}).plan()
	if err != nil {
		t.Skipf("%s: %v", text, err)
	}
	return filter
}

func evaluate(filter *Filter) (matched bool, err error) {
	return evaluateInput(filter, NewInput("order.paid", []byte(orderJSON)))
}

func evaluateInput(filter *Filter, input *Input) (matched bool, err error) {
	input.meter.begin(filter.cost)
	result, _, err := filter.program.Eval((*activation)(input))
	return result == types.True, err
}

func BenchmarkMatches(b *testing.B) {
	small := []byte(`{"lines":[` + strings.Repeat(`{"sku":"A-1234","name":"A thing of use","count":2,"price":10.5},`, 10) + `{}],` + orderJSON[1:])
	run := func(name, text string, data []byte) {
		b.Run(name, func(b *testing.B) {
			filter := mustCompile(b, text)
			for b.Loop() {
				filter.Evaluate(NewInput("order.paid", data))
			}
		})
	}
	run("1 KB", `data.total > 100 && data.currency == "EUR"`, small)
	for name, text := range expensiveFilters {
		run(name, text, buildLargeEvent())
	}
}

// buildLongestFilter joins numbered copies of clause up to MaxLength.
func buildLongestFilter(clause string) string {
	text := "false"
	for i := 0; len(text)+len(clause)+len(" || 0") <= MaxLength; i++ {
		text += " || " + fmt.Sprintf(clause, i)
	}
	return text
}

func BenchmarkCompile(b *testing.B) {
	for _, c := range [][2]string{
		{"comparison", `data.customer_id == "cus_12345"`},
		{"typical", `data.total > 100 && data.currency in ["EUR", "CHF"] && type.startsWith("order.")`},
		{"loop", `data.items.exists(i, i.sku == "B-2" && i.count > 1)`},
		{"pattern", `data.customer.email.matches("^[a-z]+@example\\.com$")`},
		{"longest", buildLongestFilter(`data.id == %d`)},
		{"densest", buildLongestFilter(`%d+1<-1`)},
		{"anchored pattern", `type.matches(r"^[\pL\pN]{990}$")`},
		{"widest pattern", `type.matches(r"(?i)` + strings.Repeat(`[A-߿]`, maxWideClasses) + strings.Repeat(`\W`, 200) + `a{800}")`},
	} {
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := compile(c[1]); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(mustCompile(b, c[1]).Size()), "size")
		})
	}
}
