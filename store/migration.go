package store

import (
	"context"
	"fmt"
	"time"

	"github.com/recapito/recapito/store/internal/script"
)

// migrationField is in the format record from the first step of a migration until after the last.
const migrationField = "migrating-from"

func needsMigration(format map[string]string) bool {
	return format["version"] == "1" || format[migrationField] != ""
}

// migrateFormat converts a format 1 store, or resumes its conversion. Several nodes may run it concurrently.
func (s *Store) migrateFormat(ctx context.Context) error {
	startedAt := time.Now()
	s.config.Logger.Info().Int("format", FormatVersion).Msg("migrating the store; nodes of earlier releases can no longer use it")
	// The registry is first, so that the migration is recorded before any partition changes.
	if err := s.runMigrationSteps(ctx, []*partition{s.registry}, "registry"); err != nil {
		return err
	}
	if err := s.runMigrationSteps(ctx, s.partitions, "partition"); err != nil {
		return err
	}
	if _, err := s.updateFormat(ctx, migrationField, ""); err != nil {
		return err
	}
	s.config.Logger.Info().Int("format", FormatVersion).Int64("duration_ms", time.Since(startedAt).Milliseconds()).Msg("migrated the store")
	return nil
}

func (s *Store) runMigrationSteps(ctx context.Context, unfinished []*partition, kind string) error {
	for len(unfinished) > 0 {
		replies, err := s.runOnEach(ctx, unfinished, script.MigrateFormat1, kind)
		if err != nil {
			return fmt.Errorf("migrate the store to format %d (the next start resumes the migration): %w", FormatVersion, err)
		}
		var remaining []*partition
		for i, reply := range replies {
			if reply.Bool(0) {
				remaining = append(remaining, unfinished[i])
			}
		}
		unfinished = remaining
	}
	return nil
}
