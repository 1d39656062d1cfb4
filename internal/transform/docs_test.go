package transform

import (
	"os"
	"strings"
	"testing"
)

func TestDocumentedExample(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/transformations.md")
	if err != nil {
		t.Fatal(err)
	}
	_, expression, _ := strings.Cut(string(page), "```cel\n")
	expression, _, _ = strings.Cut(expression, "```")

	body, err := evaluateChecked(t, expression, newEvent(`{"total": 19.90, "customer": {"name": "Ada"}}`))
	if err != nil || !strings.Contains(string(page), "\n"+body+"\n") {
		t.Errorf("the page does not show the result %s; error: %v", body, err)
	}
	if _, err = evaluateChecked(t, expression, newEvent(`{"customer": {}}`)); err == nil || !strings.Contains(string(page), err.Error()) {
		t.Errorf("the page does not show the error %v", err)
	}
}
