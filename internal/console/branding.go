package console

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/recapito/recapito/internal/service"
)

func showBranding(c *requestContext) (err error) {
	if c.Brand, err = c.Service.GetPortalSettings(c.ctx, c.Principal); err != nil {
		return err
	}
	c.Form.prefill(url.Values{
		"name": {c.Brand.Name}, "color": {c.Brand.Color}, "frame_origins": {strings.Join(c.Brand.FrameOrigins, "\n")},
	})
	return c.writePage("branding", nil)
}

func saveBranding(c *requestContext) error {
	stored, err := c.Service.GetPortalSettings(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	settings := service.PortalSettings{Name: c.Form.getText("name"), Color: c.Form.getText("color"), FrameOrigins: c.Form.getList("frame_origins")}
	if !c.Form.isSet("remove_logo") {
		settings.Logo = stored.Logo
	}
	if c.Form.Has("logo_file") {
		image, _ := base64.StdEncoding.DecodeString(c.Form.Get("logo_file")) // EncodeLogo checks the result
		if settings.Logo, err = service.EncodeLogo(image); err != nil {
			c.Form.Del("logo_file")
			return c.redisplayForm(err, showBranding)
		}
	}
	if _, err := c.Service.PutPortalSettings(c.ctx, c.Principal, settings); err != nil {
		return c.redisplayForm(err, showBranding)
	}
	return c.redirect(c.Path(), "saved")
}

// LogoURL returns the versioned URL of the brand logo.
func (c *requestContext) LogoURL() string {
	return c.Area + "/logo.img?v=" + computeVersion([]byte(c.Brand.Logo))
}

func serveLogo(c *requestContext) error {
	brand, err := c.Service.GetBranding(c.ctx)
	if err != nil {
		return err
	}
	contentType, encoded, _ := strings.Cut(strings.TrimPrefix(brand.Logo, "data:"), ";base64,")
	image, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(image) == 0 {
		return serveNotFound(c)
	}
	// An SVG can contain scripts, which must not run in this origin if the image is opened directly.
	c.w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox")
	return asset{contentType, computeVersion([]byte(brand.Logo)), image}.serve(c)
}

// BrandStyleSheetURL returns the URL of the style sheet that sets the brand colour. The CSP forbids inline styles.
func (c *requestContext) BrandStyleSheetURL() string {
	return c.Area + "/brand.css?v=" + strings.TrimPrefix(c.Brand.Color, "#")
}

func serveBrandColor(c *requestContext) error {
	rgb, err := hex.DecodeString(c.Form.Get("v"))
	if err != nil || len(rgb) != 3 {
		return serveNotFound(c)
	}
	css := fmt.Appendf(nil, ":root { --brand: #%x; --on-brand: %s; }\n", rgb, selectTextColor(rgb))
	return asset{"text/css; charset=utf-8", c.Form.Get("v"), css}.serve(c)
}

// selectTextColor returns black or white, whichever has the higher WCAG contrast ratio on rgb (always at least 4.58).
func selectTextColor(rgb []byte) string {
	luminance := 0.0
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if channel := float64(rgb[i]) / 255; channel <= 0.04045 {
			luminance += weight * channel / 12.92
		} else {
			luminance += weight * math.Pow((channel+0.055)/1.055, 2.4)
		}
	}
	if (luminance+0.05)/0.05 > 1.05/(luminance+0.05) {
		return "#000"
	}
	return "#fff"
}
