package console

import (
	"fmt"
	"html/template"
)

// iconPaths maps icon names to SVG path data for a 20×20 viewBox.
var iconPaths = map[string]string{
	"overview": "M3 16.5h14M5.5 13.5v-4M10 13.5v-10M14.5 13.5v-7",
	"tenants":  "M4 17V4h8v13M12 8.5h4V17M2.5 17h15M7 7.5h2M7 10.5h2M7 13.5h2",
	"envelope": "M3 5h14v10.5H3zM3.5 5.5l6.5 5.5 6.5-5.5",
	"tag":      "M3 3h6.5l7.5 7.5-6.5 6.5L3 9.5zM6.7 6.7h.1",
	"key":      "M9.5 10.5L17 3M14.5 5.5l2 2M10.5 13a3.7 3.7 0 1 1-7.4 0 3.7 3.7 0 0 1 7.4 0z",
	"window":   "M3 4h14v12H3zM3 8h14M5.5 6h.1",
	"book":     "M10 5.5C8.5 4 6 3.7 3 4v11.5c3-.3 5.5 0 7 1.5 1.5-1.5 4-1.8 7-1.5V4c-3-.3-5.5 0-7 1.5zM10 5.5V17",
	"link":     "M8 12l4-4M9 5.8l1.3-1.3a3.6 3.6 0 0 1 5.2 5.2L14.2 11M11 14.2l-1.3 1.3a3.6 3.6 0 0 1-5.2-5.2L5.8 9",
	"send":     "M17 3L3 8.5l5.8 2.7L11.5 17zM8.8 11.2L17 3",
	"search":   "M13 13l4 4M14.5 9a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0z",
	"check":    "M4.5 10.5l3.7 3.7 7.3-8",
	"cross":    "M5.5 5.5l9 9M14.5 5.5l-9 9",
	"plus":     "M10 4v12M4 10h12",
	"clock":    "M10 6v4.3l2.7 1.7M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0z",
	"alert":    "M10 3l7.5 13.5h-15zM10 8.3v3.5M10 14.1v.1",
	"retry":    "M16 10a6 6 0 1 1-2-4.5L16 7.3M16.3 3.5v4h-4",
	"copy":     "M7.5 7.5H16.5v9h-9zM12.5 4.8V3.5h-9v9h1.3",
	"list":     "M7.5 5H17M7.5 10H17M7.5 15H17M3.5 5h.1M3.5 10h.1M3.5 15h.1",
	"back":     "M12 5l-5 5 5 5",
}

func renderIcon(name string) (template.HTML, error) {
	pathData, ok := iconPaths[name]
	if !ok {
		return "", fmt.Errorf("unknown icon %q", name)
	}
	return template.HTML(`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="` + pathData + `"/></svg>`), nil
}
