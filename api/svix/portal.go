package svix

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
)

const defaultPortalExpirySeconds = 7 * 24 * 60 * 60

var portalFields = fieldNames{"expires_in": "expiry", "actor": "sessionId", "display_name": "application.name"}

func createPortalAccess(c *requestContext) (response, error) {
	var in struct {
		Application  *applicationIn `json:"application"`
		Expiry       *int32         `json:"expiry"`
		SessionID    string         `json:"sessionId"`
		ReadOnly     unsupported    `json:"readOnly"`
		FeatureFlags unsupported    `json:"featureFlags"`
		Capabilities []string       `json:"capabilities"`
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	if in.Capabilities != nil { // even an empty list is a restriction
		return response{}, apperr.InvalidField("capabilities", "is not supported by Recapito, whose portal links have all capabilities; omit it")
	}
	_, err := c.loadTenant()
	if apperr.HasKind(err, apperr.NotFound) {
		err = c.createMissingApplication(in.Application)
	}
	if err != nil {
		return response{}, err
	}
	lifetime := time.Duration(*cmp.Or(in.Expiry, new(int32(defaultPortalExpirySeconds)))) * time.Second
	link, err := c.Service.CreatePortalLink(c.ctx, c.principal, c.tenant, in.SessionID, lifetime)
	if err != nil {
		return response{}, err
	}
	_, token, _ := strings.Cut(link.URL, "#")
	return newJSONResponse(http.StatusOK, map[string]string{"url": link.URL, "token": token})
}

func expirePortalAccess(c *requestContext) (response, error) {
	var in struct {
		Expiry     unsupported `json:"expiry"`
		SessionIDs unsupported `json:"sessionIds"`
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	if _, err := c.loadTenant(); err != nil {
		return response{}, err
	}
	return noContent, c.Service.RevokePortalLinks(c.ctx, c.principal, c.tenant)
}
