package console

import (
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/recapito/recapito/internal/webhook"
)

func saveTenantSettings(c *requestContext) error {
	submitted := c.Form.Values
	_, _, err := c.Service.UpsertTenant(c.ctx, c.Principal, c.Tenant, func(settings *webhook.TenantSettings) error {
		c.Form.Values = maps.Clone(submitted) // the merge modifies them, and may be repeated
		stored := encodeTenantSettings(*settings)
		if err := c.Form.mergeConcurrentEdits(stored); err != nil {
			return err
		}
		settings.DisplayName = c.Form.getText("display_name")
		settings.RequestFormat = webhook.RequestFormat(c.Form.getText("request_format"))
		// Lines cannot represent every value that the API accepts, such as one with a line break.
		if digestInput(c.Form.Values["metadata"]) != digestInput(stored["metadata"]) {
			settings.Metadata = c.Form.parsePairs("metadata", "entry", "=", "plan=pro")
		}
		if c.Can.SetTenantLimits {
			settings.Limits = c.Form.parseTenantLimits()
		}
		return c.Form.parseErr
	})
	if err != nil {
		return c.redisplayForm(err, showTenantSettings)
	}
	return c.redirect(c.BasePath()+"/settings", "saved")
}

func encodeTenantSettings(settings webhook.TenantSettings) url.Values {
	values := url.Values{"display_name": {settings.DisplayName}, "metadata": {formatPairs(settings.Metadata, "=")}}
	values.Set("request_format", string(settings.RequestFormat))
	encodeRateLimit(values, "limits.publish_rate", settings.Limits.PublishRate)
	encodeRateLimit(values, "limits.delivery_rate", settings.Limits.DeliveryRate)
	if limit := settings.Limits.Subscriptions; limit != nil {
		values.Set("limits.subscriptions", strconv.Itoa(*limit))
	}
	return values
}

func (f *form) parseTenantLimits() webhook.TenantLimits {
	limits := webhook.TenantLimits{PublishRate: f.parseRateLimit("limits.publish_rate"), DeliveryRate: f.parseRateLimit("limits.delivery_rate")}
	if f.getText("limits.subscriptions") != "" {
		limits.Subscriptions = new(f.parseInt("limits.subscriptions"))
	}
	return limits
}

func encodeRateLimit(values url.Values, name string, limit *webhook.RateLimit) {
	if limit != nil {
		values.Set(name+".count", strconv.Itoa(limit.Count))
		values.Set(name+".per", limit.Per.String())
	}
}

// parseRateLimit returns nil if both of the limit's inputs are blank.
func (f *form) parseRateLimit(name string) *webhook.RateLimit {
	if f.getText(name+".count")+f.getText(name+".per") == "" {
		return nil
	}
	return &webhook.RateLimit{Count: f.parseInt(name + ".count"), Per: webhook.Duration(f.parseDuration(name + ".per"))}
}

// DisplayName returns the tenant's display name, or "" if it has none or cannot be read.
func (c *requestContext) DisplayName() string {
	if c.Tenant == "" || c.Principal.Role == "" {
		return ""
	}
	tenant, _ := c.loadTenant()
	return tenant.DisplayName
}

// DescribeLimits returns a sentence for each limit that affects the tenant's endpoints.
func (c *requestContext) DescribeLimits() (sentences []string) {
	tenant, _ := c.loadTenant()
	if limit := tenant.Limits.Subscriptions; limit != nil {
		sentences = append(sentences, fmt.Sprintf("Endpoints in use: %d of %d.", tenant.Subscriptions, *limit))
	}
	if limit := tenant.Limits.DeliveryRate; limit != nil {
		sentences = append(sentences, fmt.Sprintf("Requests to all endpoints together are limited to %d per %v; further ones wait.", limit.Count, limit.Per))
	}
	return sentences
}
