package service_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// The API's router rejects unauthorized callers before they reach the service, but the console does not,
// so this test calls every method directly. Store is nil: a method that skips authorization panics.
func TestEveryMethodAuthorizesPrincipal(t *testing.T) {
	t.Parallel()
	methods := reflect.ValueOf(service.New(service.Config{}))
	publicMethods := map[string]bool{
		"Authenticate": true, "GetBranding": true, "EndSession": true, "MaxPayload": true, "ResumeSession": true,
		"SendsEmail": true, "HasSingleSignOn": true, "StartSingleSignOn": true, "FinishSingleSignOn": true,
		"LockSubmission": true, "GetSubmissionOutcome": true, "LockIdempotentRequest": true, // keyed by the session's token
	}
	globalMethods := map[string]bool{"RecordSignIn": true, "GetAnnotatedEventType": true, "ListAnnotatedEventTypes": true, "GetEventType": true, "ListEventTypes": true, "GetPortalSettings": true, "GetInitialSettings": true, "GetSubscriptionDefaults": true}
	readMethods := map[string]bool{
		"GetActivity": true, "GetDeadLetter": true, "ListDeadLetters": true, "GetDelivery": true, "ListDeliveries": true,
		"GetEvent": true, "ListEvents": true, "ListEventsOfAllTenants": true, "ReadFeed": true, "ListKeys": true, "GetStats": true, "GetStatus": true,
		"ListAuditEntries": true, "ListSubscriptionHistory": true,
		"GetInvalidMessage": true, "ListInvalidMessages": true, "ListUnhealthySubscriptions": true, "ListUsage": true,
		"GetSubscription": true, "ListSubscriptions": true, "GetTenant": true, "ListTenants": true, "GetBroadcast": true, "ListBroadcasts": true,
	}
	for method, call := range methods.Methods() {
		name := method.Name
		if publicMethods[name] {
			continue
		}
		unauthorized := []auth.Principal{{}, {Role: auth.Metrics}}
		if !strings.HasPrefix(name, "Publish") && !strings.Contains(name, "Broadcast") {
			unauthorized = append(unauthorized, auth.Principal{Role: auth.Publisher})
		}
		if !globalMethods[name] {
			unauthorized = append(unauthorized, auth.Principal{Role: auth.Admin, Tenant: "other"})
		}
		if !globalMethods[name] && !readMethods[name] {
			unauthorized = append(unauthorized, auth.Principal{Role: auth.Reader})
		}
		for _, principal := range unauthorized {
			results := call.Call(buildArguments(call.Type(), t.Context(), principal, "acme", webhook.DeadLetterFilter{Tenant: "acme"}))
			err, _ := reflect.TypeAssert[error](results[len(results)-1])
			if appErr, ok := errors.AsType[*apperr.Error](err); !ok || appErr.Kind != apperr.Forbidden && appErr.Kind != apperr.NotFound {
				t.Errorf("%s with role %q and tenant %q: got %v; expected Forbidden or NotFound", name, principal.Role, principal.Tenant, err)
			}
		}
	}
}

// buildArguments returns, for each parameter of function, the element of values that is assignable to it, or the zero value.
func buildArguments(function reflect.Type, values ...any) (list []reflect.Value) {
	for parameter := range function.Ins() {
		argument := reflect.Zero(parameter)
		for _, value := range values {
			if reflect.TypeOf(value).AssignableTo(parameter) {
				argument = reflect.ValueOf(value)
			}
		}
		list = append(list, argument)
	}
	return list
}
