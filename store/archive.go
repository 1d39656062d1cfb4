package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/script"
)

// The fields of the format record that pair a store with its archive.
const storeIDField, archiveIDField = "store-id", "archive-id"

var errArchiveUnavailable = apperr.New(apperr.Unavailable, "archive_unavailable", "the archive database is not available; try again shortly")

// archiveError hides the database's error, which can contain its address, from API callers.
type archiveError struct{ cause error }

func (e archiveError) Error() string   { return "the archive is not available: " + e.cause.Error() }
func (e archiveError) Unwrap() []error { return []error{errArchiveUnavailable, e.cause} }

// queryArchive runs a query that a correct result depends on, so that a failure is a 503 and never a short list.
func queryArchive[T any](ctx context.Context, s *Store, query func(*archive.Archive) (T, error)) (result T, err error) {
	if s.config.Archive == nil {
		err = errors.New("another node has attached an archive; restart this node with the same one")
	} else if err = s.checkArchiveIsCurrent(); err == nil {
		result, err = query(s.config.Archive)
	}
	if err == nil {
		return result, nil
	}
	if ctx.Err() == nil {
		s.archiveLog.Error().Err(s.translateSettingNamesInError(err)).Msg("cannot read the archive")
	}
	return result, archiveError{cause: err}
}

// toTenantID converts a tenant's UID, which has 8 hexadecimal digits.
func (p *partition) toTenantID(tenantUID string) archive.TenantID {
	uid, _ := strconv.ParseUint(tenantUID, 16, 32) // only a forged cursor has another form, and then any value will do
	return archive.NewTenantID(uint32(uid), p.index)
}

func formatTenantUID(id archive.TenantID) string { return fmt.Sprintf("%08x", id.UID()) }

// pairWithArchive rejects a missing archive, another store's, and one from another point in time.
// The first node with an archive records the pairing on both sides.
func (s *Store) pairWithArchive(ctx context.Context) error {
	if s.config.SkipsPairing {
		return nil
	}
	mismatches, err := s.comparePair(ctx, true)
	for _, mismatch := range mismatches {
		return mismatch
	}
	if err != nil || s.config.Archive == nil {
		return err
	}
	for _, p := range append([]*partition{s.registry}, s.partitions...) {
		p.pairing.serverChangeCount.Store(-1)
		if err := s.verifyPairing(ctx, p, archiveReadTimeout); err != nil {
			return err
		}
	}
	format, err := s.updateFormat(ctx)
	s.archiveID = format[archiveIDField]
	return err
}

// comparePair returns the generations that disagree, by partition.
func (s *Store) comparePair(ctx context.Context, recordsPairing bool) (map[int]*archive.GenerationError, error) {
	mismatches := map[int]*archive.GenerationError{}
	format, err := s.updateFormat(ctx)
	if err != nil {
		return nil, err
	}
	if s.config.Archive == nil {
		if format[archiveIDField] != "" {
			return nil, errors.New("this Redis keeps its history in an archive; set Config.Archive to that database")
		}
		return mismatches, nil
	}
	identity, err := s.config.Archive.GetIdentity(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the archive's identity: %w", err)
	}
	if err = validatePairing(format, identity); err == nil && recordsPairing {
		err = s.recordPairing(ctx, format, identity)
	}
	for i := 0; i < len(s.partitions) && err == nil; i++ {
		var mismatch *archive.GenerationError
		if _, mismatch, err = s.compareGenerations(ctx, s.partitions[i], archiveReadTimeout); mismatch != nil {
			mismatches[i] = mismatch
		}
	}
	return mismatches, err
}

func validatePairing(format map[string]string, identity archive.Identity) error {
	// An archive that never saved a batch may go to another store, as when Redis has restarted empty.
	if identity.StoreID != format[storeIDField] && len(identity.Generations) > 0 {
		return errors.New("the archive in Config.Archive belongs to another Redis store; check Config.URL and Config.Prefix, or restore that Redis. " +
			"If it is lost for good, run Store.Check with CheckOptions.Repair and CheckOptions.Lost redis")
	} else if id := format[archiveIDField]; id != "" && id != identity.ArchiveID {
		return errors.New("this Redis keeps its history in another archive; set Config.Archive to that database, or restore it. " +
			"If it is lost for good, run Store.Check with CheckOptions.Repair and CheckOptions.Lost archive")
	}
	return nil
}

func (s *Store) recordPairing(ctx context.Context, format map[string]string, identity archive.Identity) error {
	format, err := s.updateFormat(ctx, storeIDField, cmp.Or(format[storeIDField], newToken()), archiveIDField, identity.ArchiveID)
	if err != nil {
		return err
	} else if err := validatePairing(format, identity); err != nil { // another node may have written it first
		return err
	}
	if identity.StoreID != format[storeIDField] {
		if err := s.config.Archive.SetStoreID(ctx, format[storeIDField]); err != nil {
			return fmt.Errorf("record the store's id in the archive: %w", err)
		}
	}
	_, err = s.runOnEach(ctx, s.partitions, script.EnableArchive)
	return err
}
