package api

import (
	"net/http"

	"github.com/recapito/recapito"
	"github.com/recapito/recapito/internal/apperr"
)

func (a *api) getStatus(c *requestContext) error {
	partial := c.query.Get("partial")
	if partial != "" && partial != "true" && partial != "false" {
		return apperr.InvalidField("partial", "must be true or false")
	}
	return c.respondOK(a.Service.GetStatus(c.ctx, c.principal, partial == "true"))
}

func (a *api) getMetrics(c *requestContext) error {
	a.Metrics.ServeHTTP(c.writer, c.request)
	return nil
}

func getHealth(c *requestContext) error {
	return c.respondOK(map[string]string{"status": "ok"}, nil)
}

// getReadiness omits the cause of a failure, because the route is unauthenticated and the error may contain the Redis address.
func (a *api) getReadiness(c *requestContext) error {
	if a.Ready(c.ctx) != nil {
		return apperr.New(apperr.Unavailable, "not_ready", "this node is shutting down, or Redis is not accepting writes; see GET /v1/status or the node's log")
	}
	return getHealth(c)
}

func getSpec(c *requestContext) error {
	c.write(http.StatusOK, []string{"application/yaml"}, recapito.OpenAPI)
	return nil
}
