package store

import (
	"bytes"
	"testing"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
)

func TestSubscriptionDefaultsAreEncryptedAndExported(t *testing.T) {
	t.Parallel()
	old, newKey := newFixture(t), keyring.Generate()
	old.expectNoError(old.UpdateSubscriptionDefaults(t.Context(), func(settings *webhook.Settings) error {
		settings.Signatures, settings.Headers = nil, map[string]string{"X-Token": "hunter2"}
		return nil
	}))
	var export bytes.Buffer
	must(old.Export(t.Context(), &export, ExportOptions{}))
	expectEqual(t, "plaintext in Redis", bytes.Contains(must(old.GetDocument(t.Context(), defaultsCollection, defaultsID)).Body, []byte("hunter2")), false)
	if _, err := newFixture(t, withKeys(newKey)).Import(t.Context(), bytes.NewReader(export.Bytes()), ImportOptions{}); err == nil {
		t.Error("the defaults were imported without their key")
	}
	imported := newFixture(t)
	must(imported.Import(t.Context(), &export, ImportOptions{}))

	must(openFixture(t, imported.server, withKeys(newKey, testKey)).Reencrypt(t.Context(), nil))
	got := must(openFixture(t, imported.server, withKeys(newKey)).GetSubscriptionDefaults(t.Context()))
	expectEqual(t, "header", got.Headers["X-Token"], "hunter2")
	expectEqual(t, "signature count", len(got.Signatures), 0)
}
