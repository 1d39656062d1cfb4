package store

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/webhook"
)

// The subscription defaults are one document. They contain header values, so its body is a ciphertext in a JSON string.
const defaultsCollection, defaultsID = "subscription-defaults", "default"

// GetSubscriptionDefaults returns the settings that new subscriptions start with.
func (s *Store) GetSubscriptionDefaults(ctx context.Context) (webhook.Settings, error) {
	d, err := s.GetDocument(ctx, defaultsCollection, defaultsID)
	if err != nil && !isNotFound(err) {
		return webhook.Settings{}, err
	}
	return s.decryptDefaults(d.Body)
}

// UpdateSubscriptionDefaults applies edit to the subscription defaults, and stores the fields that
// webhook.SubscriptionDefaults has. After a concurrent write, edit is called again.
func (s *Store) UpdateSubscriptionDefaults(ctx context.Context, edit func(*webhook.Settings) error) error {
	return s.UpdateDocument(ctx, defaultsCollection, defaultsID, func(d *Document) error {
		settings, err := s.decryptDefaults(d.Body)
		if err != nil {
			return err
		}
		if err := edit(&settings); err != nil {
			return err
		}
		d.Body, err = s.encryptDefaults(settings)
		return err
	})
}

func (s *Store) reencryptDefaults(ctx context.Context) error {
	if _, err := s.GetDocument(ctx, defaultsCollection, defaultsID); isNotFound(err) {
		return nil
	}
	return s.UpdateSubscriptionDefaults(ctx, func(*webhook.Settings) error { return nil })
}

func (s *Store) encryptDefaults(settings webhook.Settings) ([]byte, error) {
	defaults, err := settings.ExtractDefaults()
	if err != nil {
		return nil, err
	}
	plaintext, err := json.Marshal(defaults)
	if err != nil {
		return nil, fmt.Errorf("encode the subscription defaults: %w", err)
	}
	return json.Marshal(s.config.Keyring.Seal(plaintext, []byte(defaultsCollection)))
}

// decryptDefaults returns webhook.DefaultSettings with the stored fields applied. body is empty if none are stored.
func (s *Store) decryptDefaults(body []byte) (webhook.Settings, error) {
	settings := webhook.DefaultSettings()
	if len(body) == 0 {
		return settings, nil
	}
	var ciphertext []byte
	if err := json.Unmarshal(body, &ciphertext); err != nil {
		return settings, fmt.Errorf("decode the subscription defaults: %w", err)
	}
	plaintext, err := s.config.Keyring.Open(ciphertext, []byte(defaultsCollection))
	if err != nil {
		return settings, s.translateSettingNamesInError(fmt.Errorf("decrypt the subscription defaults (is their key in Config.Keyring?): %w", err))
	}
	err = json.Unmarshal(plaintext, &settings)
	return settings, err
}
