package webhook

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const confidentialMembers = `"url":"https://ada:hunter2%40@example.com/a@b?c=d:e@f","headers":{"X-Key":"hunter2"},
	"oauth2":{"token_url":"https://hunter2@id.example.com","client_id":"a","client_secret":"hunter2"},
	"tls":{"ca":"ca","client_cert":"cert","client_key":"hunter2"}`

func TestMaskedHidesEverySecretAndUnmaskRestoresIt(t *testing.T) {
	t.Parallel()
	stored := newTestSubscription(t, confidentialMembers).Settings
	masked := stored.Masked()
	text, err := json.Marshal(masked)
	if err != nil || strings.Contains(string(text), "hunter2") || masked.URL != "https://ada:********@example.com/a@b?c=d:e@f" {
		t.Errorf("Masked: got %s, error %v; expected no confidential value", text, err)
	}
	original := newTestSubscription(t, confidentialMembers).Settings
	if !reflect.DeepEqual(stored, original) {
		t.Errorf("Masked changed the stored settings to %+v", stored)
	}
	if masked.Unmask(stored); !reflect.DeepEqual(masked, original) {
		t.Errorf("Unmask: got %+v, expected %+v", masked, original)
	}
}

func TestUnmaskKeepsEdits(t *testing.T) {
	t.Parallel()
	edited := newTestSubscription(t, `"url":"https://ada:********@example.com/new","headers":{"x-key":"********","X-New":"new","X-None":"********"},`+oauth2Member).Settings
	edited.OAuth2.ClientSecret = "new"
	edited.Unmask(newTestSubscription(t, confidentialMembers).Settings)
	expected := map[string]string{"x-key": "hunter2", "X-New": "new", "X-None": Mask}
	if edited.URL != "https://ada:hunter2%40@example.com/new" || !reflect.DeepEqual(edited.Headers, expected) || edited.OAuth2.ClientSecret != "new" {
		t.Errorf("Unmask: got %+v; expected the edited values to be kept", edited)
	}
}

func TestCheckMaskedDestinationsListsEveryMaskedField(t *testing.T) {
	t.Parallel()
	stored := newTestSubscription(t, confidentialMembers).Settings
	for expected, changeURL := range map[string]func(*Settings){
		"oauth2.token_url, oauth2.client_secret, tls.client_key":                     func(s *Settings) { s.OAuth2.TokenURL += "/new" },
		"oauth2.token_url, oauth2.client_secret, tls.client_key, url, headers.X-Key": func(s *Settings) { s.URL += "&new" },
	} {
		edited := stored.Masked()
		if err := edited.CheckMaskedDestinations(stored); err != nil {
			t.Errorf("with unchanged URLs: %v", err)
		}
		changeURL(&edited)
		if err := edited.CheckMaskedDestinations(stored); err == nil || !strings.HasSuffix(err.Error(), ": "+expected) {
			t.Errorf("got %v, expected an error that lists %s", err, expected)
		}
	}
}
