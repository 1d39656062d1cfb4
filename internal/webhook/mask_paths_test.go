package webhook

import "testing"

func TestMaskURLPaths(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"https://example.com":                       "https://example.com",
		"https://example.com/":                      "https://example.com/",
		"https://[::1]:8443/a/b@c":                  "https://[::1]:8443/********",
		"https://example.com?key=a":                 "https://example.com/********",
		"HTTP://token:x@example.com/?key=a":         "HTTP://********@example.com/********",
		"redirected to https://example.com/a or so": "redirected to https://example.com/******** or so",
		`Location is "/hooks/a/"`:                   `Location is "/********`,
		"Location: ?next=https://example.com/a":     "Location: ?********",
		"use https://, not HTTP/1.1":                "use https://, not HTTP/1.1",
	} {
		if got := MaskURLPathsInText(text); got != expected {
			t.Errorf("%s: got %s, expected %s", text, got, expected)
		}
	}
}
