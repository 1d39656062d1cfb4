package svix

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

// getHeaders lists every header as sensitive, because the service never reveals a header's value.
func getHeaders(c *requestContext) (response, error) {
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, struct {
		Headers   struct{} `json:"headers"`
		Sensitive []string `json:"sensitive"`
	}{Sensitive: slices.Sorted(maps.Keys(subscription.Headers))})
}

func setHeaders(c *requestContext) (response, error) {
	var in struct {
		Headers map[string]string `json:"headers"`
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	_, err := c.Service.EditSubscription(c.ctx, c.principal, c.tenant, c.getEndpointID(), func(settings *webhook.Settings) error {
		settings.Headers = maps.Clone(in.Headers)
		return checkRequired("headers", in.Headers != nil)
	})
	return noContent, err
}

func patchHeaders(c *requestContext) (response, error) {
	var in struct {
		Headers       map[string]*string `json:"headers"` // null deletes a header
		DeleteHeaders []string           `json:"deleteHeaders"`
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	changes := map[string]string{}
	for name, value := range in.Headers {
		if value == nil {
			in.DeleteHeaders = append(in.DeleteHeaders, name)
		} else {
			changes[name] = *value
		}
	}
	_, err := c.Service.EditSubscription(c.ctx, c.principal, c.tenant, c.getEndpointID(), func(settings *webhook.Settings) error {
		settings.Headers = mergeHeaders(omitHeaders(settings.Headers, in.DeleteHeaders), changes)
		return nil
	})
	return noContent, err
}

// omitHeaders returns a copy of headers without names, in any letter case.
func omitHeaders(headers map[string]string, names []string) map[string]string {
	remaining := map[string]string{}
	for name, value := range headers {
		if !slices.ContainsFunc(names, func(omitted string) bool { return strings.EqualFold(name, omitted) }) {
			remaining[name] = value
		}
	}
	return remaining
}

func mergeHeaders(headers, overrides map[string]string) map[string]string {
	merged := omitHeaders(headers, slices.Collect(maps.Keys(overrides)))
	maps.Copy(merged, overrides)
	return merged
}
