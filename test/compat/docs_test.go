package compat

import (
	"os"
	"strings"
	"testing"
)

// extractCodeBlock returns the first code block in language that follows heading in docs/<page>.
func extractCodeBlock(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```"+language+"\n")
	code, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("%s has no %s code block under heading %q", page, language, heading)
	}
	return code
}
