package store

import (
	"context"
	"strings"
)

// Reencrypt encrypts every subscription and the subscription defaults with the current key. Afterwards the other keys may be removed.
func (s *Store) Reencrypt(ctx context.Context, progress func(count int)) (count int, err error) {
	err = s.forEachTenant(ctx, func(tenant string) error {
		return s.forEachSubscription(ctx, tenant, func(sub *subscriptionRecord) error {
			if s.config.Keyring.IsCurrent(sub.ciphertext) {
				return nil
			}
			if _, err := s.rewriteSubscription(ctx, tenant, sub.ID, nil); err != nil && !isNotFound(err) {
				return err
			}
			if count++; progress != nil {
				progress(count)
			}
			return nil
		})
	})
	if err != nil {
		return count, err
	}
	if err := s.reencryptDefaults(ctx); err != nil {
		return count, err
	}
	return count, s.deleteOldKeyChecks(ctx)
}

func (s *Store) deleteOldKeyChecks(ctx context.Context) error {
	format, err := s.updateFormat(ctx)
	if err != nil {
		return err
	}
	var deletions []any
	for field, value := range format {
		if isCurrent, _ := s.cipher.VerifyKeyCheck(value); strings.HasPrefix(field, keyCheckPrefix) && !isCurrent {
			deletions = append(deletions, field, "")
		}
	}
	_, err = s.updateFormat(ctx, deletions...)
	return err
}
