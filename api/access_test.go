package api_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func waitForStatus(t *testing.T, client testbed.Client, path string, status int) {
	t.Helper()
	testbed.WaitUntil(t, func() error {
		if response := client.Get(path); response.Status != status {
			return fmt.Errorf("GET %s = %d %s, expected %d", path, response.Status, response.Body, status)
		}
		return nil
	})
}

func TestKeysAreReturnedOnceAndStoredHashed(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	key, link := n.newKeyClient("read", "").Key, n.newPortalClient("acme").Key
	list := n.Get("/v1/api-keys").ExpectStatus(200)
	expectFields(t, list, "items.#", "1", "items.0.key", "", "items.0.role", "read", "items.0.hint", key[len(key)-4:])

	redis := n.redis.Client()
	if err := redis.ConfigSet(t.Context(), "rdbcompression", "no").Err(); err != nil {
		t.Fatal(err)
	}
	var stored string
	for _, name := range redis.Keys(t.Context(), "*").Val() {
		stored += name + redis.Dump(t.Context(), name).Val()
	}
	if !strings.Contains(stored, list.Text("items.0.id")) || strings.Contains(stored, key[3:]) || strings.Contains(stored, link[3:]) {
		t.Errorf("expected Redis to contain the key's id and neither token: %q", stored)
	}
}

func TestInvalidKeyRequests(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.expectErrors(post, "/v1/api-keys",
		errorCase{`{"role": "read"}`, 422, "name", "1 to 256"},
		errorCase{`{"name": "a"}`, 422, "role", "admin, publish, read, subscriber or metrics"},
		errorCase{`{"name": "a", "role": "root"}`, 422, "role", "admin, publish, read, subscriber or metrics"},
		errorCase{`{"name": "a", "role": "subscriber"}`, 422, "tenant", "required"},
		errorCase{`{"name": "a", "role": "admin", "tenant": ""}`, 422, "tenant", "empty"},
		errorCase{`{"name": "a", "role": "admin", "tenant": null}`, 422, "tenant", "null"},
		errorCase{`{"name": "a", "role": "admin", "tenant": "_system"}`, 422, "tenant", "_"},
		errorCase{`{"name": "a", "role": "read", "expires_at": "2020-01-01T00:00:00Z"}`, 422, "expires_at", "future"},
	)
	n.expectErrors(post, acme+"/portal-links", errorCase{`{"expires_in": "0s"}`, 422, "expires_in", "1s"}, errorCase{`{"expires_in": "721h"}`, 422, "expires_in", "720h"})
	n.expectErrors(post, "/v1/tenants/_system/portal-links", errorCase{``, 422, "tenant", "_"})
	expectFields(t, n.Get("/v1/api-keys"), "items.#", "0")
}

func TestRevocationPropagatesToAllNodes(t *testing.T) {
	t.Parallel()
	const probePath = "/v1/event-types"
	n := startNode(t)
	peer := n.startPeer()
	created := n.Post("/v1/api-keys", object{"name": "a", "role": "read"}).ExpectStatus(201)
	revoked := []string{created.Text("key"), n.newPortalClient("acme").Key, n.newKeyClient("read", "gone").Key, n.newPortalClient("gone").Key}
	unaffected := []string{n.newKeyClient("subscriber", "acme").Key, n.newPortalClient("other").Key}
	n.Publish("gone", "a", "1")
	for _, key := range slices.Concat(revoked, unaffected) {
		n.WithKey(key).Get(probePath).ExpectStatus(200)
		peer.WithKey(key).Get(probePath).ExpectStatus(200)
	}

	n.Do(remove, "/v1/api-keys/"+created.Text("id"), nil).ExpectStatus(204)
	n.WithKey(revoked[0]).Get(probePath).ExpectStatus(401)
	n.Do(remove, acme+"/portal-links", nil).ExpectStatus(204)
	n.WithKey(revoked[1]).Get(probePath).ExpectStatus(401)
	n.Do(remove, "/v1/tenants/gone", nil).ExpectStatus(204)
	for _, key := range revoked {
		n.WithKey(key).Get(probePath).ExpectStatus(401)
		waitForStatus(t, peer.WithKey(key), probePath, 401)
	}
	for _, key := range unaffected {
		n.WithKey(key).Get(probePath).ExpectStatus(200)
	}
	n.Do(remove, "/v1/api-keys/"+created.Text("id"), nil).ExpectStatus(404)
}

func TestPortalLinkExpiresWithItsIssuingKey(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	issuer := n.Post("/v1/api-keys", object{"name": "a", "role": "admin", "tenant": "acme", "expires_at": time.Now().Add(time.Hour).UTC()}).ExpectStatus(201)
	link := n.WithKey(issuer.Text("key")).Post(acme+"/portal-links", `{"expires_in": "720h"}`).ExpectStatus(201)
	expectFields(t, link, "expires_at", issuer.Text("expires_at"))
	_, token, _ := strings.Cut(link.Text("url"), "#")
	unaffected := n.newPortalClient("acme")
	n.WithKey(token).Get(acme + "/subscriptions").ExpectStatus(200)

	n.Do(remove, "/v1/api-keys/"+issuer.Text("id"), nil).ExpectStatus(204)
	n.WithKey(token).Get(acme + "/subscriptions").ExpectStatus(401)
	unaffected.Get(acme + "/subscriptions").ExpectStatus(200)
}

func TestKeysAndLinksExpire(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	key := n.Post("/v1/api-keys", object{"name": "a", "role": "read", "expires_at": time.Now().Add(3 * time.Second)}).ExpectStatus(201).Text("key")
	_, link, _ := strings.Cut(n.Post(acme+"/portal-links", `{"expires_in": "1s"}`).ExpectStatus(201).Text("url"), "#")
	waitForStatus(t, n.WithKey(link), "/v1/event-types", 401)
	waitForStatus(t, n.WithKey(key), "/v1/event-types", 401)
}

func TestReservedTenantsRequireGlobalAdmin(t *testing.T) {
	t.Parallel()
	const system = "/v1/tenants/_system"
	n := startNode(t)
	n.Post(system+"/events", `{"type": "a", "data": 1}`).ExpectStatus(403)
	n.newKeyClient("publish", "").Post(system+"/events", `{"type": "a", "data": 1}`).ExpectStatus(404)
	n.newKeyClient("admin", "").Subscribe("_system", n.receiver.URL, nil)
	if names := collectField(n.Get("/v1/tenants"), "name"); !slices.Contains(names, "_system") {
		t.Errorf("tenants listed for the admin key = %q, expected _system among them", names)
	}
	reader := n.newKeyClient("read", "")
	reader.Get(system + "/subscriptions").ExpectStatus(404)
	if body := reader.Get("/v1/tenants").ExpectStatus(200).Body; bytes.Contains(body, []byte("_system")) {
		t.Errorf("tenants listed for a read key include _system: %s", body)
	}
}

func TestPortalSettings(t *testing.T) {
	t.Parallel()
	const path, logo = "/v1/portal-settings", "data:image/svg+xml;base64,PHN2Zy8+"
	n := startNode(t)
	expectFields(t, n.Get(path).ExpectStatus(200), "name", "", "frame_origins.#", "0")
	n.Do(put, path, object{"name": "Acme", "logo": logo, "color": "#0B6e4f", "frame_origins": []string{"https://App.example.com/"}}).ExpectStatus(200)
	n.expectErrors(put, path,
		errorCase{`{"color": "red;}body{display:none"}`, 422, "color", "hex"},
		errorCase{`{"logo": "https://example.com/logo.png"}`, 422, "logo", "data:image/png"},
		errorCase{`{"logo": "data:image/png;base64,` + strings.Repeat("AAAA", 44_000) + `"}`, 422, "logo", "128 KiB"},
		errorCase{`{"frame_origins": ["*"]}`, 422, "frame_origins[0]", "origin"},
		errorCase{`{"frame_origins": ["https://a.example; script-src *"]}`, 422, "frame_origins[0]", "origin"},
	)
	expectFields(t, n.Get(path), "name", "Acme", "logo", logo, "frame_origins.0", "https://app.example.com")
}
