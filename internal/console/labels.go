package console

import (
	"net/http"

	"github.com/recapito/recapito/internal/webhook"
)

// badge is a status label. Variant is its CSS class.
type badge struct{ Label, Variant string }

// getBadge returns the badge for a webhook.SubscriptionState or a webhook.Delivery.
func getBadge(value any) badge {
	switch value := value.(type) {
	case webhook.SubscriptionState:
		return getEndpointBadge(value)
	case webhook.Broadcast:
		return getBroadcastBadge(value)
	case *webhook.Delivery:
		return getDeliveryBadge(value)
	case webhook.Delivery:
		return getDeliveryBadge(&value)
	default:
		return badge{}
	}
}

func getEndpointBadge(state webhook.SubscriptionState) badge {
	switch {
	case state.Status == webhook.Disabled:
		return badge{"Disabled", "error"}
	case state.Status == webhook.Paused:
		return badge{"Paused", "neutral"}
	case state.Health.State == webhook.Down:
		return badge{"Down", "error"}
	case state.Health.State == webhook.Failing:
		return badge{"Failing", "warning"}
	default:
		return badge{"Healthy", "success"}
	}
}

func getDeliveryBadge(delivery *webhook.Delivery) badge {
	switch {
	case delivery.Status == webhook.Delivered:
		return badge{"Delivered", "success"}
	case delivery.Status == webhook.Dead:
		return badge{"Dead", "error"}
	case delivery.Status == unmatchedStatus:
		return badge{"No endpoint", "neutral"}
	case delivery.Status == webhook.Cancelled:
		return badge{"Cancelled", "neutral"}
	case delivery.LastError != "":
		return badge{"Retrying", "warning"}
	default:
		return badge{"Pending", "info"}
	}
}

// getTroubleshootingHint returns advice for an attempt that failed with the HTTP status; 0 means no response.
func getTroubleshootingHint(status int) string {
	switch status {
	case 0:
		return "No response was received. Check that the endpoint is running, is reachable from the internet, and responds before it starts any slow processing."
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return "The endpoint rejected the request. Its response body may give the reason; a common cause is verifying the signature against re-encoded JSON instead of the raw body."
	case http.StatusUnauthorized, http.StatusForbidden:
		return "Check that the endpoint has the current signing secret, verifies the raw body, and is not behind a login, a CSRF check or a firewall."
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "Check the URL’s path, and that it accepts POST."
	case http.StatusGone:
		return "A 410 response means that the endpoint was removed. In response to a delivery it disables the endpoint; in response to a test it changes nothing."
	case http.StatusRequestEntityTooLarge:
		return "Raise the request body size limit of the endpoint or its reverse proxy."
	case http.StatusTooManyRequests:
		return "The endpoint is rate limiting requests. Set a rate limit in its settings to stay below its limit."
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return "The server or its reverse proxy reports that the application is down or overloaded."
	}
	if status >= http.StatusInternalServerError {
		return "The endpoint had an internal error. Check its logs at the time of this attempt."
	}
	return "Only a 2xx status counts as delivered."
}
