package compat

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"testing"
	"time"

	svix "github.com/svix/svix-webhooks/go"
	"github.com/svix/svix-webhooks/go/models"
	"github.com/svix/svix-webhooks/go/utils"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const svixSecret = "whsec_YW4gaW1wb3J0ZWQgMjQtYnl0ZSBrZXku"

var svixNodeFlags = []string{"--retry-base", "10ms", "--retry-max-attempts", "2"}

func newSvixClient(t *testing.T, node *testbed.Node, token string) *svix.Svix {
	t.Helper()
	return checkResult(svix.New(token, &svix.SvixOptions{ServerUrl: checkResult(url.Parse(node.URL))(t)}))(t)
}

// checkResult returns a function that fails its test if err is not nil, and otherwise returns value.
func checkResult[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		expectNoError(t, err)
		return value
	}
}

func expectNoError(t *testing.T, err error) {
	t.Helper()
	if apiErr, ok := errors.AsType[*svix.Error](err); ok {
		t.Fatalf("%v: %s", err, apiErr.Body())
	} else if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Fatalf("%s = %+v, expected %+v", name, actual, expected)
	}
}

func getErrorStatus(_ any, err error) int {
	if apiErr, ok := errors.AsType[*svix.Error](err); ok {
		return apiErr.Status()
	}
	return 0
}

func verifySvixRequest(t *testing.T, request testbed.Request, messageID, secret string) {
	t.Helper()
	expectNoError(t, checkResult(svix.NewWebhook(secret))(t).Verify(request.Body, request.Header))
	expectEqual(t, "svix-id", request.Header.Get("svix-id"), messageID)
}

func TestSvixGoModule(t *testing.T) { //nolint:tparallel // the first subtest lists all applications of the shared node
	t.Parallel()
	node := testbed.Start(t, svixNodeFlags...)
	t.Run("manages applications and event types", func(t *testing.T) { runSvixSettingsFlow(t, newSvixClient(t, node, node.Key)) })
	t.Run("sends, verifies and recovers messages", func(t *testing.T) { runSvixMessageFlow(t, node) })
}

func runSvixSettingsFlow(t *testing.T, client *svix.Svix) {
	ctx, applications, eventTypes := t.Context(), client.Application, client.EventType
	in := models.ApplicationIn{Uid: new("acme"), Name: "Acme", RateLimit: new(uint16(500)), Metadata: &map[string]string{"plan": "pro"}}
	created := checkResult(applications.Create(ctx, in, nil))(t)
	expectEqual(t, "application", []any{*created.Uid, created.Name, *created.RateLimit, created.Metadata}, []any{"acme", "Acme", uint16(500), *in.Metadata})
	expectEqual(t, "status of a duplicate", getErrorStatus(applications.Create(ctx, in, nil)), http.StatusConflict)
	expectEqual(t, "existing application", checkResult(applications.GetOrCreate(ctx, in, nil))(t), created)
	expectEqual(t, "list", checkResult(applications.List(ctx, nil))(t).Data, []models.ApplicationOut{*created})
	expectEqual(t, "patched rateLimit", *checkResult(applications.Patch(ctx, "acme", models.ApplicationPatch{Name: new("Acme Ltd")}))(t).RateLimit, 500)
	expectEqual(t, "replaced rateLimit", checkResult(applications.Update(ctx, "acme", models.ApplicationIn{Name: "Acme"}))(t).RateLimit, nil)
	expectNoError(t, applications.Delete(ctx, "acme"))
	expectEqual(t, "status after deletion", getErrorStatus(applications.Get(ctx, "acme")), http.StatusNotFound)

	schemas := &map[string]any{"1": map[string]any{"type": "object"}}
	checkResult(eventTypes.Create(ctx, models.EventTypeIn{Name: "order.paid", Description: "Paid", Schemas: schemas}, nil))(t)
	expectEqual(t, "schemas", checkResult(eventTypes.Patch(ctx, "order.paid", models.EventTypePatch{Deprecated: new(true)}))(t).Schemas, schemas)
	expectEqual(t, "deprecated", checkResult(eventTypes.Update(ctx, "order.paid", models.EventTypeUpdate{Description: "Paid"}))(t).Deprecated, false)
	expectEqual(t, "type count", len(checkResult(eventTypes.List(ctx, nil))(t).Data), 1)
	expectNoError(t, eventTypes.Delete(ctx, "order.paid", nil))
	expectEqual(t, "archived", *checkResult(eventTypes.Get(ctx, "order.paid"))(t).Archived, true)
}

func runSvixMessageFlow(t *testing.T, node *testbed.Node) {
	ctx, client, receiver, since := t.Context(), newSvixClient(t, node, node.Key), testbed.NewReceiver(t), time.Now().Add(-time.Minute)
	endpoints, attempts := client.Endpoint, client.MessageAttempt
	app := checkResult(client.Application.Create(ctx, models.ApplicationIn{Name: "Acme"}, nil))(t).Id
	created := checkResult(endpoints.Create(ctx, app, models.EndpointIn{Url: receiver.URL, FilterTypes: []string{"order.paid"}, Channels: []string{"eu"}, Secret: new(svixSecret)}, nil))(t)
	expectEqual(t, "endpoints", checkResult(endpoints.List(ctx, app, nil))(t).Data, []models.EndpointOut{*created})
	endpoint := created.Id
	expectNoError(t, endpoints.UpdateHeaders(ctx, app, endpoint, models.EndpointHeadersIn{Headers: map[string]string{"x-a": "1"}}))
	expectNoError(t, endpoints.PatchHeaders(ctx, app, endpoint, models.EndpointHeadersPatchIn{Headers: map[string]string{"x-b": "2"}}))
	expectEqual(t, "headers", checkResult(endpoints.GetHeaders(ctx, app, endpoint))(t).Sensitive, []string{"x-a", "x-b"})

	sendMessage := func(eventID, channel string) (*models.MessageOut, error) {
		return client.Message.Create(ctx, app, models.MessageIn{EventType: "order.paid", EventId: &eventID, Channels: []string{channel}, Payload: map[string]any{"total": 1}}, nil)
	}
	waitForStatus := func(status models.MessageStatus, count int) {
		t.Helper()
		testbed.WaitUntil(t, func() error {
			page, err := attempts.ListAttemptedMessages(ctx, app, endpoint, &svix.MessageAttemptListAttemptedMessagesOptions{Status: &status})
			if err == nil && len(page.Data) != count {
				return fmt.Errorf("%d messages have status %d, expected %d", len(page.Data), status, count)
			}
			return err
		})
	}

	checkResult(sendMessage("other-channel", "us"))(t)
	first := checkResult(sendMessage("first", "eu"))(t)
	request := receiver.WaitForRequests(1)[0]
	verifySvixRequest(t, request, first.Id, svixSecret)
	expectEqual(t, "body and header", []string{string(request.Body), request.Header.Get("x-a")}, []string{`{"total":1}`, "1"})
	expectEqual(t, "status of a repeated eventId", getErrorStatus(sendMessage("first", "eu")), http.StatusConflict)
	expectEqual(t, "messages", checkResult(client.Message.List(ctx, app, &svix.MessageListOptions{Channel: new("eu")}))(t).Data, []models.MessageOut{*first})
	waitForStatus(models.MESSAGESTATUS_SUCCESS, 1)

	receiver.SetStatus(http.StatusInternalServerError)
	failed := checkResult(sendMessage("failed", "eu"))(t)
	waitForStatus(models.MESSAGESTATUS_FAIL, 1)
	expectEqual(t, "stats", *checkResult(endpoints.GetStats(ctx, app, endpoint, nil))(t), models.EndpointStats{Success: 1, Fail: 1})
	receiver.SetStatus(http.StatusOK)
	expectEqual(t, "task", checkResult(endpoints.Recover(ctx, app, endpoint, models.RecoverIn{Since: since}, nil))(t).Status, models.BACKGROUNDTASKSTATUS_FINISHED)
	verifySvixRequest(t, receiver.WaitForRequests(4)[3], failed.Id, svixSecret)
	waitForStatus(models.MESSAGESTATUS_SUCCESS, 2)
	history := checkResult(attempts.ListByMsg(ctx, app, "failed", nil))(t).Data
	expectEqual(t, "attempts", []int16{int16(len(history)), history[0].ResponseStatusCode, history[1].ResponseStatusCode}, []int16{3, 200, 500})
	expectEqual(t, "attempt", *checkResult(attempts.Get(ctx, app, failed.Id, history[1].Id))(t), history[1])
	expectEqual(t, "attempt count", len(checkResult(attempts.ListByEndpoint(ctx, app, endpoint, nil))(t).Data), 4)

	expectNoError(t, endpoints.RotateSecret(ctx, app, endpoint, models.EndpointSecretRotateIn{}, nil))
	rotatedSecret := checkResult(endpoints.GetSecret(ctx, app, endpoint))(t).Key
	expectEqual(t, "the secret is new", rotatedSecret != svixSecret, true)
	expectNoError(t, attempts.Resend(ctx, app, first.Id, endpoint, nil))
	verifySvixRequest(t, receiver.WaitForRequests(5)[4], first.Id, rotatedSecret)
	verifySvixRequest(t, receiver.WaitForRequests(5)[4], first.Id, svixSecret)
	waitForStatus(models.MESSAGESTATUS_SUCCESS, 2)

	checkResult(endpoints.Update(ctx, app, endpoint, models.EndpointUpdate{Url: receiver.URL, Channels: []string{"eu"}, Disabled: new(true)}))(t)
	missed := checkResult(sendMessage("missed", "eu"))(t)
	checkResult(endpoints.Patch(ctx, app, endpoint, models.EndpointPatch{Disabled: new(false), FilterTypes: utils.NewNullable([]string{"order.paid"})}))(t)
	expectEqual(t, "destination count", len(checkResult(attempts.ListAttemptedDestinations(ctx, app, missed.Id, nil))(t).Data), 0)
	checkResult(endpoints.ReplayMissing(ctx, app, endpoint, models.ReplayIn{Since: since}, nil))(t)
	verifySvixRequest(t, receiver.WaitForRequests(6)[5], missed.Id, rotatedSecret)
	expectEqual(t, "destination", checkResult(attempts.ListAttemptedDestinations(ctx, app, missed.Id, nil))(t).Data[0].Id, endpoint)

	expectNoError(t, client.Message.ExpungeContent(ctx, app, first.Id))
	expectEqual(t, "expunged payload", checkResult(client.Message.Get(ctx, app, "first", nil))(t).Payload, map[string]any{"expired": true})

	customerClient := newSvixClient(t, node, checkResult(client.Authentication.AppPortalAccess(ctx, app, models.AppPortalAccessIn{}, nil))(t).Token)
	expectEqual(t, "url", checkResult(customerClient.Endpoint.Get(ctx, app, endpoint))(t).Url, receiver.URL)
	expectNoError(t, client.Authentication.ExpireAll(ctx, app, models.ApplicationTokenExpireIn{}, nil))
	expectEqual(t, "status of an expired token", getErrorStatus(customerClient.Endpoint.Get(ctx, app, endpoint)), http.StatusUnauthorized)
	expectNoError(t, endpoints.Delete(ctx, app, endpoint))
	expectEqual(t, "status after deletion", getErrorStatus(endpoints.Get(ctx, app, endpoint)), http.StatusNotFound)
}
