package audit

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The API's route test requires each route's action in this table, so a new action cannot be missing from actions.
func TestActionsEqualTheDocumentedTable(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/audit.md")
	if err != nil {
		t.Fatal(err)
	}
	table := regexp.MustCompile(`(?s)\| Resource \| Actions \|.*?\n\n`).Find(page)
	documented := regexp.MustCompile(`[a-z_]+\.[a-z_]+`).FindAllString(string(table), -1)
	if !slices.Equal(documented, actions) {
		t.Errorf("docs/audit.md lists %v; expected %v", documented, actions)
	}
}

func TestCheckActionPattern(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"*", "subscription.*", "api_key.revoked"} {
		if err := CheckActionPattern("action", pattern); err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
	for pattern, expected := range map[string]string{
		"api_key.deleted": `action is "api_key.deleted"; expected api_key.* or one of api_key.created, api_key.revoked`,
		"subscription":    "expected subscription.* or",
		"endpoint.*":      "or one of subscription.*, delivery.*, dead_letter.*,",
	} {
		if err := CheckActionPattern("action", pattern); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: the error is %v; expected %q", pattern, err, expected)
		}
	}
}
