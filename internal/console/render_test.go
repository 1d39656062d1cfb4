package console

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
)

func TestHighlightJSONPreservesTokens(t *testing.T) {
	t.Parallel()
	spans := regexp.MustCompile(`</?span[^>]*>`)
	for input, expected := range map[string]string{
		` "a, b" `: `"a, b"`,
		`{"z" : 1.10,"z":[9007199254740993, -0,{},[]],"<b>":"\u00e9\ud800"}`: "{\n  \"z\": 1.10,\n  \"z\": [\n    9007199254740993,\n    -0,\n    {},\n    []\n  ],\n  \"<b>\": \"\\u00e9\\ud800\"\n}",
	} {
		result := highlightJSON(jsontext.Value(input))
		withoutSpans := spans.ReplaceAllString(string(result.HTML), "")
		if actual := html.UnescapeString(withoutSpans); actual != expected || result.Truncated || strings.Contains(withoutSpans, "<") {
			t.Errorf("%s is rendered as\n%s", input, withoutSpans)
		}
	}
}

func TestHighlightJSONTruncatesLargeValues(t *testing.T) {
	t.Parallel()
	for name, input := range map[string]string{
		"deep":        strings.Repeat("[", 500) + strings.Repeat("1,", 200_000) + "1" + strings.Repeat("]", 500),
		"long string": `"` + strings.Repeat("é", 400_000) + `"`,
	} {
		if result := highlightJSON(jsontext.Value(input)); !result.Truncated || len(result.HTML) > 2*maxHighlightBytes {
			t.Errorf("%s: %d bytes, truncated: %v", name, len(result.HTML), result.Truncated)
		}
	}
}

func TestCharts(t *testing.T) {
	t.Parallel()
	start := time.Date(2027, 1, 2, 18, 0, 0, 0, time.UTC)
	charts := drawCharts([]webhook.Bucket{
		{Start: start, Delivered: 2999, Failed: 1, Dead: 1, MeanLatencyMS: 10, MaxLatencyMS: 1500},
		{Start: start.Add(time.Minute)},
		{Start: start.Add(2 * time.Minute), Delivered: 1000, MeanLatencyMS: 50, MaxLatencyMS: 60},
	}, "15:04")
	for i, expected := range [][]string{
		{"3,999", "99.9% of attempts", "4k", "M1 100h7v-75h-7zM21 100h7v-25h-7z"},
		{"1", "and 1 dead letter", "2", "M1 100h7v-50h-7z"},
		{"20 ms", "max 1.5 s", "60 ms", "M0 83.3L5 83.3M20 16.7L25 16.7"},
	} {
		c := charts[i]
		if actual := []string{c.Value, c.Caption, c.YLabels[0], c.Shapes[0].Path}; !slices.Equal(actual, expected) {
			t.Errorf("%s: got %q, expected %q", c.Title, actual, expected)
		}
	}
}

func TestSearchWithoutMatchesStopsAtScanLimit(t *testing.T) {
	t.Parallel()
	request := httptest.NewRequest(http.MethodGet, "/portal/acme/deliveries?q=rare", nil)
	c := &requestContext{r: request, Area: portalArea, Form: form{Values: request.URL.Query()}}
	scans := 0
	rows, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
		scans++
		return webhook.Page[webhook.Delivery]{Next: paging.Cursor + "x"}, nil
	}, "q")
	if expected := "/portal/acme/deliveries?cursor=" + strings.Repeat("x", scans) + "&q=rare"; err != nil || scans > maxScans || rows.OlderURL != expected {
		t.Fatalf("after %d scans, OlderURL is %q and the error is %v", scans, rows.OlderURL, err)
	}
	page, err := c.renderPage("deliveries", deliveriesPage{Deliveries: rows})
	if !strings.Contains(string(page), "Continue search") {
		t.Errorf("%v: %s", err, page)
	}
}
