package svix

import (
	"net/http"

	"github.com/recapito/recapito/internal/auth"
)

type handlerFunc func(*requestContext) (response, error)

// Route is an operation that requires an API key.
type Route struct {
	Method, Pattern string
	Action          auth.Action

	handle     handlerFunc
	fieldNames fieldNames
	query      string // the allowed query parameters, separated by spaces
}

// ListRoutes returns every route that requires an API key.
func ListRoutes() []Route {
	const (
		get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete

		application = PathPrefix + "/app/{app_id}"
		endpoint    = application + "/endpoint/{endpoint_id}"
		message     = application + "/msg/{msg_id}"
		eventType   = PathPrefix + "/event-type/{event_type_name}"

		paging   = "limit iterator "
		messages = paging + "channel tag event_types before after with_content "
		attempts = messages + "status status_code_class expanded_statuses "
	)
	return []Route{
		{get, PathPrefix + "/app", auth.ViewAllTenants, listApplications, applicationFields, paging + "order exclude_apps_with_no_endpoints"},
		{post, PathPrefix + "/app", auth.SetTenantLimits, createApplication, applicationFields, "get_if_exists"},
		{get, application, auth.ViewTenant, getApplication, applicationFields, ""},
		{put, application, auth.ConfigureTenant, upsertApplication, applicationFields, ""},
		{patch, application, auth.ConfigureTenant, patchApplication, applicationFields, ""},
		{remove, application, auth.DeleteTenants, deleteApplication, applicationFields, ""},

		{get, application + "/endpoint", auth.ViewTenant, listEndpoints, endpointFields, paging + "order"},
		{post, application + "/endpoint", auth.ManageSubscriptions, createEndpoint, endpointFields, ""},
		{get, endpoint, auth.ViewTenant, getEndpoint, endpointFields, ""},
		{put, endpoint, auth.ManageSubscriptions, upsertEndpoint, endpointFields, ""},
		{patch, endpoint, auth.ManageSubscriptions, patchEndpoint, endpointFields, ""},
		{remove, endpoint, auth.ManageSubscriptions, deleteEndpoint, endpointFields, ""},
		{get, endpoint + "/secret", auth.ManageSubscriptions, getSecret, secretFields, ""},
		{post, endpoint + "/secret/rotate", auth.ManageSubscriptions, rotateSecret, secretFields, ""},
		{get, endpoint + "/headers", auth.ViewTenant, getHeaders, endpointFields, ""},
		{put, endpoint + "/headers", auth.ManageSubscriptions, setHeaders, endpointFields, ""},
		{patch, endpoint + "/headers", auth.ManageSubscriptions, patchHeaders, endpointFields, ""},
		{get, endpoint + "/stats", auth.ViewTenant, getStats, nil, "since until"},
		{post, endpoint + "/recover", auth.RecoverDeliveries, recoverMessages, nil, ""},
		{post, endpoint + "/replay-missing", auth.RecoverDeliveries, replayMissingMessages, nil, ""},

		{get, PathPrefix + "/event-type", auth.ViewShared, listEventTypes, eventTypeFields, paging + "order include_archived archive_status with_content"},
		{post, PathPrefix + "/event-type", auth.Configure, createEventType, eventTypeFields, ""},
		{get, eventType, auth.ViewShared, getEventType, eventTypeFields, ""},
		{put, eventType, auth.Configure, upsertEventType, eventTypeFields, ""},
		{patch, eventType, auth.Configure, patchEventType, eventTypeFields, ""},
		{remove, eventType, auth.Configure, deleteEventType, eventTypeFields, "expunge"},

		{post, application + "/msg", auth.PublishEvents, createMessage, messageFields, "with_content"},
		{get, application + "/msg", auth.ViewTenant, listMessages, filterFields, messages},
		{get, message, auth.ViewTenant, getMessage, nil, "with_content"},
		{remove, message + "/content", auth.EraseEvents, expungeMessage, nil, ""},

		{get, application + "/attempt/endpoint/{endpoint_id}", auth.ViewTenant, listAttemptsByEndpoint, filterFields, attempts + "with_msg"},
		{get, application + "/attempt/msg/{msg_id}", auth.ViewTenant, listAttemptsByMessage, filterFields, attempts + "endpoint_id"},
		{get, message + "/attempt/{attempt_id}", auth.ViewTenant, getAttempt, nil, "expanded_statuses"},
		{get, endpoint + "/msg", auth.ViewTenant, listAttemptedMessages, filterFields, messages + "status expanded_statuses"},
		{get, message + "/endpoint", auth.ViewTenant, listAttemptedEndpoints, nil, paging + "expanded_statuses"},
		{post, message + "/endpoint/{endpoint_id}/resend", auth.RecoverDeliveries, resendMessage, nil, ""},

		{post, PathPrefix + "/auth/app-portal-access/{app_id}", auth.ManagePortalLinks, createPortalAccess, portalFields, ""},
		{post, PathPrefix + "/auth/app/{app_id}/expire-all", auth.ManagePortalLinks, expirePortalAccess, portalFields, ""},
	}
}
