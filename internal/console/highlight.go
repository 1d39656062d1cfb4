package console

import (
	"bytes"
	"html/template"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxHighlightBytes limits the HTML of one value. Indentation can make deeply nested JSON hundreds of times larger.
const maxHighlightBytes = 128 << 10

// highlightedJSON is indented, syntax-highlighted JSON.
type highlightedJSON struct {
	HTML      template.HTML
	Truncated bool
}

// highlightJSON indents and highlights valid JSON. Tokens are copied verbatim, so 1.10 and "\u00e9" appear as published.
func highlightJSON(text jsontext.Value) highlightedJSON {
	var html strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for html.Len() < maxHighlightBytes {
		depth, start := decoder.StackDepth(), decoder.InputOffset()
		parent, position := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			return highlightedJSON{HTML: template.HTML(html.String())}
		}
		kind, class := token.Kind(), "literal"
		if kind == '"' {
			class = "string"
		}
		switch {
		case kind == '}' || kind == ']':
			if position > 0 {
				html.WriteString("\n" + strings.Repeat("  ", depth-1))
			}
		case parent == '{' && position%2 == 1:
			html.WriteString(": ")
		case depth > 0:
			if position > 0 {
				html.WriteByte(',')
			}
			html.WriteString("\n" + strings.Repeat("  ", depth))
			if parent == '{' {
				class = "name"
			}
		}
		rawToken := bytes.TrimLeft(text[start:decoder.InputOffset()], ",: \t\r\n")
		if strings.ContainsRune("{}[]", rune(kind)) {
			html.Write(rawToken)
			continue
		}
		html.WriteString(`<span class="` + class + `">`)
		template.HTMLEscape(&html, bytes.ToValidUTF8(rawToken[:min(len(rawToken), maxHighlightBytes)], nil))
		html.WriteString("</span>")
	}
	return highlightedJSON{HTML: template.HTML(html.String()), Truncated: true}
}

// indentJSON indents text for a textarea. Values over 8 KiB are returned unchanged, because indentation multiplies their size.
func indentJSON(text jsontext.Value) string {
	if len(text) > 8<<10 {
		return string(text)
	}
	text = text.Clone()
	_ = text.Indent(jsontext.WithIndent("  ")) // text is unchanged on error
	return string(text)
}
