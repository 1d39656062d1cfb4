package console

import (
	"cmp"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors "

// applySecurityPolicy sets the security headers and rejects cross-origin form submissions (CSRF).
func applySecurityPolicy(c *requestContext) error {
	ancestors := ""
	if c.InPortal() {
		// If GetBranding fails, FrameOrigins is empty and framing is denied. The page handler reports the outage.
		c.Brand, _ = c.Service.GetBranding(c.ctx)
		ancestors = strings.Join(c.Brand.FrameOrigins, " ")
	}
	header := c.w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy+cmp.Or(ancestors, "'none'"))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	// With no-referrer, browsers would send "Origin: null" on same-origin form submissions.
	header.Set("Referrer-Policy", "same-origin")

	if c.crossOrigin.Check(c.r) != nil {
		return apperr.New(apperr.Forbidden, "cross_site", "this form was submitted from another site and was rejected")
	}
	return nil
}
