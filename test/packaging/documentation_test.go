//go:build dist && linux

package packaging

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// relativeLink captures the path of a Markdown link that has no scheme.
	relativeLink = regexp.MustCompile(`\]\(([\w./-]+)[)#]`)
	// markdownCode matches code blocks and spans, in which a generic call looks like a link.
	markdownCode = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// expectNotices requires a notice for every module in the binary's build information.
func expectNotices(t *testing.T, directory, binary string) {
	t.Helper()
	notices := readText(t, filepath.Join(directory, "THIRD_PARTY_NOTICES"))
	info, err := buildinfo.ReadFile(binary)
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("%s lists no modules: %v", binary, err)
	}
	expected := []string{"The Go standard library", "Apache License", "Permission is hereby granted", "= github.com/klauspost/compress/s2 "}
	for _, module := range info.Deps {
		expected = append(expected, fmt.Sprintf("= %s %s: ", module.Path, module.Version))
	}
	for _, text := range expected {
		if !strings.Contains(notices, text) {
			t.Errorf("THIRD_PARTY_NOTICES lacks %q", text)
		}
	}
}

// expectLinkTargets requires the target of every relative link in the packaged pages to be packaged too.
func expectLinkTargets(t *testing.T, directory string) {
	t.Helper()
	topPages, _ := filepath.Glob(filepath.Join(directory, "*.md"))
	pages, _ := filepath.Glob(filepath.Join(directory, "docs", "*.md"))
	if len(topPages) == 0 || len(pages) == 0 {
		t.Fatalf("%s has no README.md or no docs", directory)
	}
	for _, page := range append(pages, topPages...) {
		for _, match := range relativeLink.FindAllStringSubmatch(markdownCode.ReplaceAllString(readText(t, page), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
	}
}
