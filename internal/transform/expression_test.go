package transform

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const orderJSON = `{"total": 150.0, "price": 1.10, "zero": -0, "serial": 123456789012345678901234567890, "id": 9007199254740993,
	"note": null, "paid": true, "customer": {"name": "Ada \"L\" <é>", "email": "ada@example.com"}, "secret": "s3cr3t",
	"items": [{"sku": "A-1", "count": 2, "price": 2.50}, {"sku": "B-2", "count": 1.0, "price": 1e2}]}`

func newEvent(data string) *Event {
	return &Event{ID: "evt_1", Type: "order.paid", Timestamp: "2027-01-02T18:00:00.000Z", Tags: []string{"eu", "vip"}, Data: []byte(data)}
}

func evaluateChecked(t testing.TB, expression string, event *Event) (string, error) {
	t.Helper()
	if err := CheckExpression(expression); err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	body, err := Evaluate(expression, event, false)
	return string(body), err
}

func TestEvaluate(t *testing.T) {
	t.Parallel()
	for expression, expected := range map[string]string{
		`{"z": id, "a": type, "m": timestamp, "tags": tags}`:     `{"z":"evt_1","a":"order.paid","m":"2027-01-02T18:00:00.000Z","tags":["eu","vip"]}`,
		`[data.total, data.price, data.zero, data.serial]`:       `[150.0,1.10,-0,123456789012345678901234567890]`,
		`[data.id, data.id + 2, data.total / 100, -data.price]`:  `[9007199254740993,9007199254740995,1.5,-1.1]`,
		`data.items.filter(i, i.price > 2.5).map(i, [i.price])`:  `[[1e2]]`,
		`(data.items + [data])[data.items[1].count].count`:       `1.0`,
		`data.paid ? dyn(data.price) : dyn(null)`:                `1.10`,
		`has(data.coupon) ? data.coupon : "none"`:                `"none"`,
		`data.customer.map(key, key)`:                            `["name","email"]`,
		`{"a": 1, "b": [], "a": {}}`:                             `{"a":{},"b":[]}`,
		`{1: "one", 2: "two"}[data.items[0].count]`:              `"two"`,
		`[data.price == 1.1, 1.1 in [data.price], data.total]`:   `[true,true,150.0]`,
		`[[data.total] == [150], {"p": data.price} != {"p": 1}]`: `[true,true]`,
		`["name" in data.customer, data.total in {150: 0}]`:      `[true,true]`,
		`[data.total > 100, int(data.price), data.note == null]`: `[true,1,true]`,
		`[string(data.price), string(1e6), string(data.paid)]`:   `["1.10","1000000","true"]`,
		`json.encode({"name": data.customer.name})`:              `"{\"name\":\"Ada \\\"L\\\" <é>\"}"`,
		`[timestamp(timestamp) + duration("1h"), b"hi"]`:         `["2027-01-02T19:00:00Z","aGk="]`,
		`data`: orderJSON,

		`[(data.paid ? data.price : data.total) > 1, (data.paid ? data : data).total + 1, data[["total"][0]] % 4]`: `[true,151,2]`,
		`[data.items.map(i, i.price)[0] * 2, data.items.exists_one(i, i.count < data.price), dyn(data.total) - 1]`: `[5,true,149]`,

		`"%s: %d, %.2f, %.1f, %s %s 5%%".format([id, data.total, data.total, 2.26, data.price, tags])`: `"evt_1: 150, 150.00, 2.3, 1.10 [\"eu\",\"vip\"] 5%"`,
		`data.items.map(i, i.price).join(", ") + tags.join()`:                                          `"2.50, 1e2euvip"`,
		`[type.split("."), type.replace(".", "_").upperAscii(), " É Z ".trim().lowerAscii()]`:          `[["order","paid"],"ORDER_PAID","É z"]`,
		`["héllo".substring(1, 3), "héllo".substring(3), "héllo".substring(0, 99)]`:                    `["él","lo","héllo"]`,
	} {
		if actual, err := evaluateChecked(t, expression, newEvent(orderJSON)); err != nil || actual != expected {
			t.Errorf("%s: got %s, %v; expected %s", expression, actual, err, expected)
		}
	}
}

func TestEvaluationErrorHasPositionAndNoEventData(t *testing.T) {
	t.Parallel()
	for expression, expected := range map[string]string{
		"{\n  \"a\": data.missing}":                  "at line 2, column 12: no such key: missing",
		`"Total: " + data.total`:                     "at line 1, column 11: cannot apply + to string and int",
		`data.total / data.zero`:                     "at line 1, column 12: division by zero",
		`"%d".format([data.price])`:                  "not a 64-bit integer",
		`"%s %s".format([1])`:                        "more verbs than arguments",
		`"%s".format([1, 2])`:                        "more arguments than verbs",
		`"%.99f".format([1])`:                        "invalid verb",
		`data.total.trim()`:                          "trim got a value of type int; expected a string",
		`type.substring(-1)`:                         "at least 0",
		`{1: 2}`:                                     "JSON requires string keys",
		`[1e308 * 10]`:                               "expected a finite number",
		`type(1)`:                                    "no JSON representation",
		`data.customer[data.secret]`:                 "no such key: (a value from the event)",
		`tags[data.id]`:                              "(a value from the event)",
		`timestamp(data.secret)`:                     "line 1",
		`duration(data.secret)`:                      "line 1",
		`timestamp(timestamp).getHours(data.secret)`: "line 1",
	} {
		_, err := evaluateChecked(t, expression, newEvent(orderJSON))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v; expected %q", expression, err, expected)
		}
	}
}

func TestCheckExpressionRejectsInvalidText(t *testing.T) {
	t.Parallel()
	for expression, expected := range map[string]string{
		`{"a": }`:                               "line 1, column 7",
		`{"a": tenant}`:                         "undeclared reference to 'tenant'",
		`"%s".format(id)`:                       "no matching overload",
		`{data.key: 1}`:                         "must be literals",
		strings.Repeat(" ", 4096) + "1":         "longer than 4096 bytes",
		"[" + strings.Repeat("[], ", 64) + "1]": "an expression may contain at most 64 lists",
	} {
		if err := CheckExpression(expression); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40s: got %v; expected %q", expression, err, expected)
		}
	}
}

func buildLargeData() string {
	return fmt.Sprintf(`{"text":%q,"list":[%s0]}`, strings.Repeat("ab", 10_000), strings.Repeat("1.5,", 2000))
}

// sharedSublists has 41^7 elements, and takes a few hundred bytes of memory.
var sharedSublists = `[1]` + strings.Repeat(`.map(l, [`+strings.Repeat("l,", 40)+`l])`, 7)

func TestEvaluateBoundsTimeAndSize(t *testing.T) {
	t.Parallel()
	const overBudget, tooLarge = "exceeds its cost budget", "exceeds the limit of"
	event := newEvent(buildLargeData())
	for expression, expected := range map[string]string{
		`data.list.map(a, data.list.map(b, b))`:                       overBudget,
		`data.text.replace("", data.text)`:                            overBudget,
		`data.list.join(data.text)`:                                   overBudget,
		`data.list.map(a, data.text.split(""))`:                       overBudget,
		`data.list.map(a, "%s".format([data]))`:                       overBudget,
		`data.list.map(a, data.text.substring(19999))`:                overBudget,
		`data.list.exists(a, data != data)`:                           overBudget,
		`data.list.exists(a, -1 in data.list)`:                        overBudget,
		`[data.text]` + strings.Repeat(`.map(s, s+s+s+s+s+s+s+s)`, 7): overBudget,
		`json.encode(` + sharedSublists + `)`:                         overBudget,
		sharedSublists + `.exists(l, l != l)`:                         overBudget,
		sharedSublists:                                                tooLarge,
		`data.list.map(a, data)`:                                      tooLarge,
	} {
		_, err := evaluateChecked(t, expression, event)
		if failure, ok := errors.AsType[*Error](err); !ok || !strings.Contains(failure.Message, expected) || expected == overBudget && failure.Line != 1 {
			t.Errorf("%.60s: got %v; expected %q", expression, err, expected)
		}
	}
}

func TestOrdinaryExpressionsFitBudgetOnLargeEvents(t *testing.T) {
	t.Parallel()
	event := newEvent(`{"items":[` + strings.Repeat(`{"sku":"A-1","count":2},`, 2000) + `{"sku":"","count":0}],"text":"` + strings.Repeat("a", 1<<20) + `"}`)
	for _, expression := range []string{
		`{"a": {"b": {"c": {"d": [data]}}}}`, `{"payload": json.encode(data)}`, `data.items.map(i, {"code": i.sku, "units": i.count * 2})`,
	} {
		if _, err := evaluateChecked(t, expression, event); err != nil {
			t.Errorf("%s: %v", expression, err)
		}
	}
}

func TestEncodeForm(t *testing.T) {
	t.Parallel()
	actual, err := EncodeForm([]byte(`{"a b": "x&y=é+", "n": 1.10, "none": null, "list": [1,"a"], "": true}`))
	if expected := `a+b=x%26y%3D%C3%A9%2B&n=1.10&none=&list=%5B1%2C%22a%22%5D&=true`; err != nil || string(actual) != expected {
		t.Errorf("got %s, %v; expected %s", actual, err, expected)
	}
	if _, err := EncodeForm([]byte(`[1]`)); err == nil || !strings.Contains(err.Error(), "not a JSON object") {
		t.Errorf("an array: got %v; expected an error", err)
	}
}

func BenchmarkTransform(b *testing.B) {
	event := newEvent(`{"lines":[` + strings.Repeat(`{"sku":"A-1234","name":"A thing of use","count":2,"price":10.5},`, 10) + `{}],` + orderJSON[1:])
	for _, benchmark := range [][2]string{
		{"wrap", `{"event": type, "id": id, "payload": data}`},
		{"typical", `{"id": id, "text": "%s paid %.2f".format([data.customer.name, data.total]), "lines": data.lines,
			"items": data.items.map(i, {"code": i.sku, "amount": i.count * i.price})}`},
	} {
		b.Run(benchmark[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Evaluate(benchmark[1], event, false); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, preset := range ListPresets() {
		b.Run(string(preset), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := preset.Encode("acme", event); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
