package textmatch

import "testing"

func TestMatchJSON(t *testing.T) {
	for _, c := range []struct {
		text, document string
		expected       bool
	}{
		{"ord-a5002", `{"order":"ORD-A5002"}`, true},
		{"ORD-A5002", `"ord-a5003"`, false},
		{"Z", `z`, true},
		{"{", `[`, false},
		{"`", `@`, false},
		{"JOSÉ", `"josé"`, true},
		{"josé", `"JOS\u00c9"`, true},
		{"ΟΔΟΣ", `"οδος"`, true},
		{"a/b+c", `"a\/b\u002Bc"`, true},
		{"😀", `"\ud83d\ude00"`, true},
		{"é", `"\\u00e9"`, false},
		{"é", `"\ud83d\u00e9"`, true},
		{`"id":7`, `{"id":7}`, true},
		{"x", `\u12\`, false},
		{"x", ``, false},
	} {
		if actual := New(c.text).MatchJSON([]byte(c.document)); actual != c.expected {
			t.Errorf("%q in %s: got %v; expected %v", c.text, c.document, actual, c.expected)
		}
	}
}
