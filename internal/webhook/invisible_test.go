package webhook

import "testing"

func TestStoredCredentialWithInvisibleEdgeRemainsEditable(t *testing.T) {
	t.Parallel()
	stored := newTestSubscription(t, `"headers":{"X-Token":"a "},`+formatSecretMember("0123456789abcdef "))
	if err := stored.Validate(); err != nil {
		t.Error(err)
	}
	for value, isValid := range map[string]bool{"a ": true, "b c": true, "": true, "\ufffd": true, "b ": false} {
		edited := Settings{Headers: map[string]string{"X-Token": value}}
		if err := edited.CheckChangedCredentials(stored.Settings); (err == nil) != isValid {
			t.Errorf("%q: got %v", value, err)
		}
	}
}
