package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
)

//go:embed templates
var templateFiles embed.FS

// pageTemplates maps each name in templates/pages to a function that parses that page with the partials.
// Parsing is lazy, so a node that serves no pages uses no time or memory for them.
var pageTemplates = func() map[string]func() (*template.Template, error) {
	files, _ := fs.Glob(templateFiles, "templates/pages/*.html") // fails only for a malformed pattern
	parsers := make(map[string]func() (*template.Template, error))
	for _, file := range files {
		parsers[strings.TrimSuffix(path.Base(file), ".html")] = sync.OnceValues(func() (*template.Template, error) {
			return template.New("").Funcs(formatFuncs).Funcs(fieldFuncs).ParseFS(templateFiles, "templates/partials/*.html", file)
		})
	}
	return parsers
}()

// writePage renders the named page as the response. The template reads data as .Page.
func (c *requestContext) writePage(name string, data any) error {
	html, err := c.renderPage(name, data)
	if err != nil {
		return err
	}
	return c.writeResponse("text/html; charset=utf-8", c.addFormTokens(html))
}

func (c *requestContext) renderPage(name string, data any) ([]byte, error) {
	page, err := pageTemplates[name]()
	if err != nil {
		return nil, fmt.Errorf("parse page template %s: %w", name, err)
	}
	c.Page = data
	if c.Form.Error != nil {
		// A first pass collects the inputs' labels for the error message. The second reports any failure.
		c.Form.labels = map[string]string{}
		_ = page.ExecuteTemplate(io.Discard, "main", c)
	}
	var html bytes.Buffer
	if err := page.ExecuteTemplate(&html, "layout", c); err != nil {
		return nil, fmt.Errorf("render page template %s: %w", name, err)
	}
	return html.Bytes(), nil
}

func (c *requestContext) writeResponse(contentType string, body []byte) error {
	c.w.Header().Set("Content-Type", contentType)
	c.w.WriteHeader(c.status)
	_, _ = c.w.Write(body) // fails only if the client has disconnected
	return nil
}

// notices holds the flash messages shown after a redirect. The URL has only the key, so a link cannot inject text.
var notices = map[string]string{
	"endpoint-added":    "Endpoint added. Its signing secret is under Signing.",
	"endpoint-deleted":  "Endpoint deleted.",
	"saved":             "Changes saved.",
	"paused":            "Endpoint paused.",
	"resumed":           "Endpoint resumed.",
	"rotated":           "Secret rotated. Reveal the new secret and configure it in your receiver.",
	"overlap-ended":     "The previous secret has expired.",
	"queued":            "Queued to be sent again.",
	"due-now":           "The next attempt is being sent now.",
	"discarded":         "Dead letter discarded.",
	"message-discarded": "Message discarded.",
	"published":         "Event published.",
	"duplicate":         "This event was already published; no duplicate was sent.",
	"erased":            "The event’s data is erased.",
	"type-removed":      "Event type removed.",
	"broadcast-started": "Broadcast started.",
	"broadcast-stopped": "The broadcast is no longer running.",
	"key-revoked":       "Key revoked.",
	"links-revoked":     "All portal links are revoked.",
	"tenant-deleted":    "Tenant deleted.",
}

// Notice returns the flash message selected by the "notice" query parameter.
func (c *requestContext) Notice() string { return notices[c.r.URL.Query().Get("notice")] }
