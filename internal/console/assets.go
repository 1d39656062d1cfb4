package console

import (
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
)

//go:embed static
var staticFS embed.FS

var (
	styleSheet = loadAsset("static/css/*.css", "text/css; charset=utf-8")
	script     = loadAsset("static/*.js", "text/javascript; charset=utf-8")
	favicon    = loadAsset("static/icon.svg", "image/svg+xml")
)

// asset is a static file. Its URL includes its version, so browsers can cache it indefinitely.
type asset struct {
	contentType, version string
	content              []byte
}

// loadAsset concatenates the embedded files that match pattern, in lexical order.
func loadAsset(pattern, contentType string) asset {
	var content []byte
	names, _ := fs.Glob(staticFS, pattern) // fails only for a malformed pattern
	for _, name := range names {
		file, _ := staticFS.ReadFile(name) // cannot fail: Glob returned the name
		content = append(content, file...)
	}
	return asset{contentType, computeVersion(content), content}
}

func computeVersion(content []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(content)) }

func (a asset) serve(c *requestContext) error {
	// Cache only if the version matches: during a rolling upgrade, an old node may receive the new version's URL.
	if c.Form.Get("v") == a.version {
		c.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return c.writeResponse(a.contentType, a.content)
}

// StyleSheetURL returns the versioned URL of the style sheet.
func (c *requestContext) StyleSheetURL() string { return c.Area + "/style.css?v=" + styleSheet.version }

// ScriptURL returns the versioned URL of the script.
func (c *requestContext) ScriptURL() string { return c.Area + "/script.js?v=" + script.version }

// IconURL returns the URL of the favicon: the brand logo in a portal that has one, otherwise Recapito's icon.
func (c *requestContext) IconURL() string {
	if c.InPortal() && c.Brand.Logo != "" {
		return c.LogoURL()
	}
	return c.Area + "/icon.svg?v=" + favicon.version
}
