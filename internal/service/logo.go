package service

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"io"
	"net/http"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

const maxLogoBytes = 128 << 10

// EncodeLogo returns the contents of an image file as a data URL for PortalSettings.Logo.
func EncodeLogo(image []byte) (string, error) {
	mediaType := detectImageType(image)
	if mediaType == "" {
		return "", apperr.InvalidField("logo", "must be a PNG, JPEG, WebP, GIF or SVG image; this file's contents are none of these")
	}
	if len(image) > maxLogoBytes {
		return "", apperr.InvalidField("logo", "has %d bytes; expected at most %d KiB", len(image), maxLogoBytes>>10)
	}
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(image), nil
}

func checkLogo(logo string) error {
	if logo == "" {
		return nil
	}
	prefix, encoded, _ := strings.Cut(logo, ";base64,")
	image, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(image) == 0 || len(image) > maxLogoBytes {
		return apperr.InvalidField("logo", "must be a PNG, JPEG, WebP, GIF or SVG image of at most %d KiB, as a data URL: data:image/png;base64,…", maxLogoBytes>>10)
	}
	detected, err := EncodeLogo(image)
	if expected, _, _ := strings.Cut(detected, ";"); err == nil && prefix != expected {
		return apperr.InvalidField("logo", "starts with %.40q; expected %q, the type of its contents", prefix, expected)
	}
	return err
}

// detectImageType returns the media type of a supported image, or "".
func detectImageType(image []byte) string {
	switch mediaType := http.DetectContentType(image); mediaType {
	case "image/png", "image/jpeg", "image/webp", "image/gif":
		return mediaType
	}
	decoder := xml.NewDecoder(bytes.NewReader(image))
	decoder.Strict = false // editors declare their own entities
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		token, err := decoder.Token()
		root, isElement := token.(xml.StartElement)
		switch {
		case isElement && root.Name.Local == "svg":
			return "image/svg+xml"
		case isElement || err != nil:
			return ""
		}
	}
}
