package api

import (
	"net/http"

	"github.com/recapito/recapito/internal/auth"
)

// route is an operation that requires an API key. A route with no action denies every key.
type route struct {
	method, pattern string
	action          auth.Action
	handle          func(*requestContext) error
	takesBody       bool
	query           string // the allowed query parameters, separated by spaces
}

func (a *api) listRoutes() []route {
	const (
		get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
		body, noBody                  = true, false

		tenant       = "/v1/tenants/{tenant}"
		subscription = tenant + "/subscriptions/{id}"
		eventType    = "/v1/event-types/*" // an event type may contain slashes

		paging      = "limit cursor"
		events      = "id tag type since until " + paging
		deliveries  = "q subscription_id status event_id tag event_type status_code has_failed_attempts since until " + paging
		deadLetters = "subscription_id event_type dead_reason since until " + paging
	)
	return []route{
		{post, tenant + "/events", auth.PublishEvents, a.publishEvent, body, ""},
		{post, tenant + "/events/batch", auth.PublishEvents, a.publishBatch, body, ""},
		{get, tenant + "/events", auth.ViewTenant, a.listEvents, noBody, "q " + events},
		{post, tenant + "/events/erase", auth.EraseEvents, a.eraseEvents, body, ""},
		{get, "/v1/events", auth.ViewAllTenants, a.listEventsOfAllTenants, noBody, events},
		{get, tenant + "/events/{id}", auth.ViewTenant, a.getEvent, noBody, ""},
		{remove, tenant + "/events/{id}", auth.EraseEvents, newActionHandler(http.StatusNoContent, a.Service.EraseEvent), noBody, ""},
		{get, tenant + "/feed", auth.ViewTenant, a.readFeed, noBody, "after wait limit"},

		{post, "/v1/events/batch", auth.PublishAllTenants, a.publishAcrossTenants, body, ""},
		{post, "/v1/broadcasts", auth.PublishAllTenants, a.createBroadcast, body, ""},
		{get, "/v1/broadcasts", auth.ViewBroadcasts, a.listBroadcasts, noBody, paging},
		{get, "/v1/broadcasts/{id}", auth.ViewBroadcasts, a.getBroadcast, noBody, ""},
		{post, "/v1/broadcasts/{id}/cancel", auth.PublishAllTenants, a.cancelBroadcast, noBody, ""},

		{post, tenant + "/subscriptions", auth.ManageSubscriptions, a.createSubscription, body, ""},
		{get, tenant + "/subscriptions", auth.ViewTenant, a.listSubscriptions, noBody, paging},
		{get, subscription, auth.ViewTenant, a.getSubscription, noBody, ""},
		{put, subscription, auth.ManageSubscriptions, a.putSubscription, body, ""},
		{patch, subscription, auth.ManageSubscriptions, a.patchSubscription, body, ""},
		{remove, subscription, auth.ManageSubscriptions, newActionHandler(http.StatusNoContent, a.Service.DeleteSubscription), noBody, ""},
		{get, subscription + "/secret", auth.ManageSubscriptions, newResourceHandler(a.Service.GetSecret), noBody, ""},
		{post, subscription + "/secret/rotate", auth.ManageSubscriptions, a.rotateSecret, body, ""},
		{remove, subscription + "/secret/previous", auth.ManageSubscriptions, newActionHandler(http.StatusNoContent, a.Service.EndOverlap), noBody, ""},
		{post, subscription + "/pause", auth.ManageSubscriptions, newResourceHandler(a.Service.PauseSubscription), noBody, ""},
		{post, subscription + "/resume", auth.ManageSubscriptions, newResourceHandler(a.Service.ResumeSubscription), noBody, ""},
		{post, subscription + "/test", auth.ManageSubscriptions, a.sendTestEvent, body, ""},
		{post, subscription + "/preview", auth.ManageSubscriptions, a.previewRequest, body, ""},
		{post, subscription + "/replay", auth.RecoverDeliveries, a.replayEvents, body, ""},
		{post, subscription + "/send-now", auth.RecoverDeliveries, a.sendRetriesNow, body, ""},

		{get, "/v1/subscription-defaults", auth.ViewShared, a.getSubscriptionDefaults, noBody, ""},
		{put, "/v1/subscription-defaults", auth.Configure, a.putSubscriptionDefaults, body, ""},

		{get, tenant + "/deliveries", auth.ViewTenant, a.listDeliveries, noBody, deliveries},
		{get, tenant + "/deliveries/{id}", auth.ViewTenant, newDeliveryHandler(a.Service.GetDelivery), noBody, ""},
		{post, tenant + "/deliveries/{id}/resend", auth.RecoverDeliveries, newActionHandler(http.StatusAccepted, a.Service.ResendDelivery), noBody, ""},

		{get, tenant + "/dead-letters", auth.ViewTenant, a.listDeadLetters, noBody, deadLetters},
		{post, tenant + "/dead-letters/redrive", auth.RecoverDeliveries, a.redriveDeadLetters, body, ""},
		{post, tenant + "/dead-letters/purge", auth.RecoverDeliveries, a.purgeDeadLetters, body, ""},
		{get, tenant + "/dead-letters/{id}", auth.ViewTenant, newDeliveryHandler(a.Service.GetDeadLetter), noBody, ""},
		{remove, tenant + "/dead-letters/{id}", auth.RecoverDeliveries, newActionHandler(http.StatusNoContent, a.Service.DiscardDeadLetter), noBody, ""},
		{post, tenant + "/dead-letters/{id}/redrive", auth.RecoverDeliveries, newActionHandler(http.StatusAccepted, a.Service.RedriveDeadLetter), noBody, ""},
		{get, "/v1/dead-letters", auth.ViewAllTenants, a.listDeadLetters, noBody, deadLetters},
		{post, "/v1/dead-letters/redrive", auth.RecoverAllTenants, a.redriveDeadLetters, body, ""},

		{get, "/v1/invalid-messages", auth.ViewAllTenants, a.listInvalidMessages, noBody, paging},
		{get, "/v1/invalid-messages/{id}", auth.ViewAllTenants, a.getInvalidMessage, noBody, ""},
		{remove, "/v1/invalid-messages/{id}", auth.RecoverAllTenants, a.discardInvalidMessage, noBody, ""},
		{post, "/v1/invalid-messages/{id}/retry", auth.RecoverAllTenants, a.retryInvalidMessage, noBody, ""},

		{get, "/v1/tenants", auth.ViewAllTenants, a.listTenants, noBody, "q has " + paging},
		{get, tenant, auth.ViewTenant, a.getTenant, noBody, ""},
		{put, tenant, auth.ConfigureTenant, a.putTenant, body, ""},
		{remove, tenant, auth.DeleteTenants, a.deleteTenant, noBody, ""},
		{get, tenant + "/stats", auth.ViewTenant, a.getStats, noBody, "subscription_id resolution"},
		{get, tenant + "/usage", auth.ViewTenant, a.listUsage, noBody, "from to interval format " + paging},
		{get, "/v1/usage", auth.ViewAllTenants, a.listUsage, noBody, "from to interval format " + paging},

		{get, "/v1/event-types", auth.ViewShared, a.listEventTypes, noBody, paging},
		{get, eventType, auth.ViewShared, a.getEventType, noBody, ""},
		{put, eventType, auth.Configure, a.putEventType, body, ""},
		{remove, eventType, auth.Configure, a.deleteEventType, noBody, ""},

		{post, "/v1/api-keys", auth.ManageKeys, a.createKey, body, ""},
		{get, "/v1/api-keys", auth.ViewKeys, a.listKeys, noBody, paging},
		{remove, "/v1/api-keys/{id}", auth.ManageKeys, a.revokeKey, noBody, ""},
		{post, tenant + "/portal-links", auth.ManagePortalLinks, a.createPortalLink, body, ""},
		{remove, tenant + "/portal-links", auth.ManagePortalLinks, a.revokePortalLinks, noBody, ""},
		{get, "/v1/portal-settings", auth.ViewShared, a.getPortalSettings, noBody, ""},
		{put, "/v1/portal-settings", auth.Configure, a.putPortalSettings, body, ""},

		{get, "/v1/audit", auth.ViewAuditLog, a.listAuditEntries, noBody, "tenant actor action since until " + paging},
		{get, subscription + "/history", auth.ViewTenant, a.listSubscriptionHistory, noBody, paging},

		{get, "/v1/status", auth.ViewAllTenants, a.getStatus, noBody, "partial"},
		{get, "/v1/stats", auth.ViewAllTenants, a.getStats, noBody, "resolution"},
		{get, "/metrics", auth.ViewMetrics, a.getMetrics, noBody, ""},
	}
}

// listPublicRoutes returns the read-only routes that require no API key.
func (a *api) listPublicRoutes() map[string]func(*requestContext) error {
	return map[string]func(*requestContext) error{"/healthz": getHealth, "/readyz": a.getReadiness, "/openapi.yaml": getSpec}
}
