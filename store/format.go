package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/recapito/recapito/store/internal/script"
)

// FormatVersion is the version of the data layout in Redis. Open migrates an older one, and rejects a newer one.
const FormatVersion = 2

const (
	clusterPartitions = 16
	maxPartitions     = 256

	// keyCheckPrefix starts the fields of the format record that hold an encryption key check.
	keyCheckPrefix = "key:"
)

// openFormat validates the format record, creates the partitions, and migrates an older format.
func (s *Store) openFormat(ctx context.Context) error {
	if s.config.Partitions < 0 || s.config.Partitions > maxPartitions {
		return fmt.Errorf("Config.Partitions must be between 1 and %d", maxPartitions)
	}
	format, err := s.ensureFormat(ctx)
	if err != nil {
		return err
	}
	if s.config.Partitions, err = strconv.Atoi(format["partitions"]); err != nil {
		return fmt.Errorf("read the partition count of the store: %w", err)
	}
	s.partitions = newPartitions(s.config.Prefix, s.config.Partitions)
	if needsMigration(format) {
		return s.migrateFormat(ctx)
	}
	return nil
}

// RecordFormat validates the format record, and writes what is missing from it. Calling it periodically covers a Redis
// that restarted empty.
func (s *Store) RecordFormat(ctx context.Context) error {
	format, err := s.ensureCurrentFormat(ctx)
	if err == nil && s.archiveID != "" && format[archiveIDField] == "" {
		err = s.translateSettingNamesInError(s.restorePairing(ctx))
	}
	if err != nil {
		return err
	}
	return s.recordMemoryBudget(ctx, format)
}

// ensureCurrentFormat is ensureFormat for a running node, which cannot migrate.
func (s *Store) ensureCurrentFormat(ctx context.Context) (map[string]string, error) {
	format, err := s.ensureFormat(ctx)
	if err == nil && needsMigration(format) {
		err = fmt.Errorf("this Redis now holds format 1 data; expected format %d. Restart this node to migrate it", FormatVersion)
	}
	return format, err
}

// ensureFormat returns the validated format record, after writing what is missing from it.
func (s *Store) ensureFormat(ctx context.Context) (map[string]string, error) {
	format, err := s.updateFormat(ctx)
	if err != nil {
		return nil, err
	}
	if len(format) == 0 && s.config.MustExist {
		return nil, errors.New("this Redis holds no Recapito data; check the address and database number in Config.URL, and Config.Prefix")
	}
	hasCurrentKey, err := s.validateFormat(format)
	if err != nil || hasCurrentKey && format["version"] != "" {
		return format, err
	}
	format, err = s.updateFormat(ctx, "version", FormatVersion, "partitions", s.choosePartitionCount(),
		keyCheckPrefix+newToken(), s.cipher.NewKeyCheck())
	if err != nil {
		return nil, err
	}
	_, err = s.validateFormat(format) // another node may have written it first
	return format, err
}

// Partitions distribute tenants over a cluster's primaries. On one primary, more of them would only split batches.
func (s *Store) choosePartitionCount() int {
	if s.conn.IsCluster() {
		return cmp.Or(s.config.Partitions, clusterPartitions)
	}
	return cmp.Or(s.config.Partitions, 1)
}

// updateFormat sets each field that is absent, deletes each whose value is "", and returns the format record.
func (s *Store) updateFormat(ctx context.Context, fieldsAndValues ...any) (map[string]string, error) {
	fields, err := s.run(ctx, s.registry, script.UpdateFormat, fieldsAndValues...)
	if err != nil {
		return nil, fmt.Errorf("read the format of the store: %w", err)
	}
	return fields.Map(), nil
}

func (s *Store) validateFormat(format map[string]string) (hasCurrentKey bool, err error) {
	if len(format) == 0 {
		return false, nil
	}
	if version, err := strconv.Atoi(format["version"]); err != nil || version > FormatVersion {
		return false, fmt.Errorf("this Redis holds format %s, written by a newer Recapito; this one reads format %d, so upgrade it",
			format["version"], FormatVersion)
	}
	if expected := s.config.Partitions; expected != 0 && strconv.Itoa(expected) != format["partitions"] {
		return false, fmt.Errorf("this Redis has %s partitions, not %d; to change that, export, and import into an empty one",
			format["partitions"], expected)
	}
	for field, value := range format {
		if strings.HasPrefix(field, keyCheckPrefix) {
			isCurrent, err := s.cipher.VerifyKeyCheck(value)
			if err != nil {
				return false, err
			}
			hasCurrentKey = hasCurrentKey || isCurrent
		}
	}
	return hasCurrentKey, nil
}
