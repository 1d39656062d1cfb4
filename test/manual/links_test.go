// Package manual checks the links between the Markdown pages.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const moduleRoot = "../.."

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// relativeLink captures the path and the fragment of a link that has no scheme.
	relativeLink = regexp.MustCompile(`\]\(([\w./-]*)(?:#([^)]*))?\)`)
	// anchorPunctuation matches what GitHub omits from a heading's anchor.
	anchorPunctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// readProse returns a page without its code blocks, in which a comment looks like a heading.
func readProse(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(content), "")
}

func listPages(t *testing.T, directory string) []string {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(moduleRoot, directory, "*.md"))
	if len(pages) == 0 {
		t.Fatalf("%s has no Markdown pages", directory)
	}
	return pages
}

func listAnchors(t *testing.T, path string) (anchors []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(readProse(t, path), -1) {
		anchors = append(anchors, strings.ReplaceAll(anchorPunctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksAndAnchorsExist(t *testing.T) {
	t.Parallel()
	anchorsByPage := map[string][]string{}
	for _, page := range append(listPages(t, "."), listPages(t, "docs")...) {
		anchorsByPage[page] = listAnchors(t, page)
	}
	for page := range anchorsByPage {
		for _, match := range relativeLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(readProse(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if anchor != "" && !slices.Contains(anchorsByPage[target], anchor) {
				t.Errorf("%s links to #%s in %s; expected one of %v", page, anchor, target, anchorsByPage[target])
			}
		}
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	readme := readProse(t, filepath.Join(moduleRoot, "README.md"))
	for _, page := range listPages(t, "docs") {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(readme, link) {
			t.Errorf("README.md has no link %s", link)
		}
	}
}
