package filter

import (
	"strings"
	"testing"
)

func TestNumberNotationDoesNotAffectResult(t *testing.T) {
	t.Parallel()
	notations := []string{"150", "150.0", "1.5e2", "15000E-2"}
	// N is each notation as a literal, and data.n is each notation in the event.
	for template, expected := range map[string]bool{
		`data.n == N && !(data.n != N) && data.n <= N && data.n >= N`:  true,
		`data.n < N || data.n > N`:                                     false,
		`data.n + 1 == 151 && data.n - 0.5 == 149.5 && -data.n == 0-N`: true,
		`data.n * 2 == 300.0 && data.n * 1.0 == N`:                     true,
		`data.n / 100 == 1.5 && N / 100 == 1.5 && 300 / data.n == 2`:   true,
		`data.n / 100 == 1`:                                             false,
		`int(data.n / 100) == 1 && uint(data.n) == N`:                   true,
		`data.n % 100 == 50 && 200 % N == 50 && (data.n + 0.5) % 2 > 0`: true,
		`data.n / 0 > 1 || data.n / 0.0 > 1 || data.n % 0 != 1`:         false,
		`data.n * 9223372036854775807 > 1e20`:                           true,
		`data.n + 9007199254740843 == 9007199254740992`:                 false,
		`data.n + 1u == 151 && 1u - data.n == -149`:                     true,
		`data.n in [1, N] && N in [data.n] && [data.n] == [N]`:          true,
		`{N: true}[data.n] && [0, 7][data.n - 149] == 7`:                true,
		`string(data.n * 10000) == "1500000" && string(N) == "150"`:     true,
		`type(data.n) == type(N) && double(data.n) == N`:                true,
		`timestamp(data.n) == timestamp("1970-01-01T00:02:30Z")`:        true,
		`size(type) * 150 == N && size(type) / 2 == 0.5`:                true,
	} {
		for _, literal := range notations {
			text := strings.ReplaceAll(template, "N", literal)
			filter := mustCompile(t, text)
			for _, number := range notations {
				if actual, err := evaluateInput(filter, NewInput("a", []byte(`{"n":`+number+`}`))); actual != expected {
					t.Errorf("%s with data.n = %s: got %v, %v; expected %v", text, number, actual, err, expected)
				}
			}
		}
	}
}

func TestLargeIntegersAreExactInAnyNotation(t *testing.T) {
	t.Parallel()
	for data, text := range map[string]string{
		`9007199254740993.0`:       `data == 9007199254740993.0 && -data == -9007199254740993.0 && data != 9007199254740992 && data % 2 == 1`,
		`1.8446744073709551615e19`: `data - 1 == 18446744073709551614u && data / 5 == 3689348814741910323`,
		`-0.0`:                     `string(data) == "0"`,
		`0e999999999999`:           `string(data) == "0"`,
		`-1e20`:                    `data < -9223372036854775807`,
	} {
		if matched, err := evaluateInput(mustCompile(t, text), NewInput("a", []byte(data))); !matched {
			t.Errorf("%s does not match %s: %v", text, data, err)
		}
	}
}

func TestFilterReadsTagsAndComputedKeys(t *testing.T) {
	t.Parallel()
	data := []byte(`{"limits":{"eu":3},"region":"eu","count":3}`)
	for text, tags := range map[string][]string{
		`"eu" in tags && tags.exists(t, t.startsWith("vip:"))`: {"vip:gold", "eu"},
		`size(tags) == 0 && !("eu" in tags)`:                   nil,
		`data.limits[data.region] == data.count`:               nil,
		`data.limits[tags[0]] + 1 == 4`:                        {"eu"},
	} {
		if matched, err := evaluateInput(mustCompile(t, text), NewInput("a", data, tags...)); !matched {
			t.Errorf("%s does not match with tags %q: %v", text, tags, err)
		}
	}
}
