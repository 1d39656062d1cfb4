package api_test

import (
	"slices"
	"strings"
	"testing"
)

func TestAuditEntriesHaveChangedFieldsAndNoSecret(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const shop = acme + "/subscriptions/shop"
	origin := n.receiver.URL
	buildSettings := func(version string) object {
		secret := "CONFIDENTIAL" + version
		return object{
			"url": origin + "/" + secret + "?token=" + secret, "description": secret, "metadata": object{"note": secret},
			"headers": object{"X-Token": secret}, "filter": `data.key == "` + secret + `"`, "transform": object{"expression": `{"key": "` + secret + `"}`},
			"oauth2": object{
				"token_url": strings.Replace(origin, "//", "//"+secret+":"+secret+"@", 1) + "/?key=" + secret,
				"client_id": secret, "client_secret": secret, "params": object{"audience": secret},
			},
		}
	}
	n.Do(put, "/v1/subscription-defaults", object{"headers": object{"X-Default": "CONFIDENTIAL"}}).ExpectStatus(200)
	created := buildSettings("1")
	created["id"], created["secret"] = "shop", "CONFIDENTIAL-0123456789-0123456789"
	n.Post(acme+"/subscriptions", created).ExpectStatus(201)
	n.Do(patch, shop, buildSettings("2")).ExpectStatus(200)
	generatedSecret := n.Post(shop+"/secret/rotate", nil).ExpectStatus(200).Text("secret")
	n.Get(shop + "/secret").ExpectStatus(200)
	n.Post(acme+"/events/erase", object{"q": "CONFIDENTIAL", "tag": "CONFIDENTIAL"}).ExpectStatus(200)
	key, link := n.newKeyClient("read", ""), n.newPortalClient("acme")
	n.WithHeader("X-Request-Id", "request-1").WithHeader("X-Forwarded-For", "192.0.2.1").
		Do(patch, shop, object{"max_in_flight": 3, "headers": object{"X-Token": "CONFIDENTIAL3"}}).ExpectStatus(200)

	log := key.Get("/v1/audit").ExpectStatus(200)
	for _, secret := range []string{"CONFIDENTIAL", generatedSecret, key.Key, link.Key, n.Key} {
		if strings.Contains(string(log.Body), secret) {
			t.Errorf("the audit log contains %s: %s", secret, log.Body)
		}
	}
	expectFields(t, log, "items.#", "9", "items.0.action", "subscription.updated", "items.0.tenant", "acme", "items.0.resource_id", "shop",
		"items.0.actor.type", "root_key", "items.0.source_address", "127.0.0.1", "items.0.request_id", "request-1", "items.0.changes.#", "2",
		"items.0.changes.0.field", "headers.X-Token", "items.0.changes.0.after", "********",
		"items.0.changes.1.field", "max_in_flight", "items.0.changes.1.before", "64", "items.0.changes.1.after", "3")
	expectFields(t, key.Get("/v1/audit?action=subscription.updated&tenant=acme&actor=root"), "items.#", "2",
		"items.1.changes.#", "10", "items.1.changes.9.field", "url", "items.1.changes.9.after", origin+"/********")
	for query, field := range map[string]string{
		"tenant=a+b": "tenant", "action=a*": "action", "action=subscription.update": "action", "actor=%0A": "actor",
		"since=2027-01-02T00:00:00Z&until=2027-01-01T00:00:00Z": "until",
	} {
		expectFields(t, n.Get("/v1/audit?"+query).ExpectStatus(422), "field", field)
	}
}

func TestSubscriptionHistoryNamesOnlyTheTenantsOwnActors(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const shop = acme + "/subscriptions/shop"
	n.Subscribe("acme", n.receiver.URL, object{"id": "shop"})
	n.Do(remove, acme, nil).ExpectStatus(204)
	n.Subscribe("other", n.receiver.URL, object{"id": "shop"})
	n.Subscribe("acme", n.receiver.URL, object{"id": "second"})
	n.Subscribe("acme", n.receiver.URL, object{"id": "shop"})
	_, token, _ := strings.Cut(n.Post(acme+"/portal-links", object{"actor": "jane@acme.example"}).ExpectStatus(201).Text("url"), "#")
	portal := n.WithKey(token)
	portal.Post(shop+"/pause", nil).ExpectStatus(200)

	expectFields(t, portal.Get(shop+"/history").ExpectStatus(200), "items.#", "2",
		"items.0.action", "subscription.paused", "items.0.actor.name", "jane@acme.example", "items.0.source_address", "127.0.0.1",
		"items.0.actor.id", n.Get("/v1/audit?action=portal_link.created").Text("items.0.resource_id"),
		"items.1.actor.type", "operator", "items.1.actor.id", "", "items.1.source_address", "")
	expectFields(t, n.Get(shop+"/history"), "items.1.actor.type", "root_key")
	expectFields(t, n.Get("/v1/audit?actor=jane@acme.example"), "items.#", "1")
	n.expectErrors(post, acme+"/portal-links", errorCase{`{"actor": "a\nb"}`, 422, "actor", "control characters"})
}

func TestAuditLogCanBeSubscribedToButNotErased(t *testing.T) {
	t.Parallel()
	const auditTenant = "/v1/tenants/_audit"
	n := startNode(t)
	n.startDispatcher()
	n.receiver.SetStatus(400)
	subscription := n.Subscribe("_audit", n.receiver.URL, object{"event_types": []string{"api_key.*"}, "retry": object{"max_attempts": 1}}).Path
	n.newKeyClient("read", "acme")
	deadLetterIDs := collectField(n.WaitForValue(auditTenant+"/dead-letters", "items.#", "1"), "id")
	before := collectField(n.Get("/v1/audit"), "id")
	if request := n.receiver.WaitForRequests(1)[0]; request.ID() != before[0] || !strings.Contains(string(request.Body), `"action":"api_key.created"`) {
		t.Errorf("the receiver got %s; expected the entry %s", request.Body, before[0])
	}

	n.Do(remove, auditTenant, nil).ExpectStatus(403)
	n.Do(remove, auditTenant+"/events/"+before[0], nil).ExpectStatus(403)
	n.Post(auditTenant+"/events/erase", object{"q": "api_key"}).ExpectStatus(403)
	n.Post(auditTenant+"/events", object{"type": "forged", "data": 1}).ExpectStatus(403)
	expectFields(t, n.Post(auditTenant+"/dead-letters/purge", object{"ids": deadLetterIDs}).ExpectStatus(200), "count", "1")
	n.Do(remove, subscription, nil).ExpectStatus(204)
	n.Do(remove, acme, nil).ExpectStatus(204)

	if after := collectField(n.Get("/v1/audit"), "id"); len(after) != len(before)+3 || !slices.Equal(after[3:], before) {
		t.Errorf("the entries are %q; expected three new ones and then %q", after, before)
	}
	expectFields(t, n.Get("/v1/tenants"), "items.#", "0")
	expectFields(t, n.newKeyClient("read", "").Get("/v1/audit?tenant=_audit"), "items.#", "0")
}
