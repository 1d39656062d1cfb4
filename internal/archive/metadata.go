package archive

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"strconv"
)

// Each file raises the schema version by one, in the order of their names.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const setMetadata = "INSERT INTO metadata (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value"

// migrate applies the missing migrations in one transaction, and rejects a newer schema.
func (a *Archive) migrate(ctx context.Context) error {
	migrations, _ := fs.Glob(migrationFiles, "migrations/*.sql") // fails only for an invalid pattern
	return a.runInTransaction(ctx, func(ctx context.Context, tx transaction) error {
		if a.dialect.lockSchema != "" {
			if _, err := tx.ExecContext(ctx, a.dialect.lockSchema); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS metadata (name TEXT PRIMARY KEY, value TEXT NOT NULL)"); err != nil {
			return err
		}
		metadata, err := readMetadata(ctx, tx)
		if err != nil {
			return err
		}
		version, _ := strconv.Atoi(metadata["schema_version"]) // 0 in a new database
		if version > len(migrations) {
			return fmt.Errorf("its schema version is %d, written by a newer Recapito; this one reads version %d, so upgrade it", version, len(migrations))
		}
		for i := version; i < len(migrations); i++ {
			statements, _ := migrationFiles.ReadFile(migrations[i])
			if _, err := tx.ExecContext(ctx, a.dialect.schemaTypes.Replace(string(statements))); err != nil {
				return fmt.Errorf("apply %s: %w", migrations[i], err)
			}
			if _, err := tx.ExecContext(ctx, setMetadata, "schema_version", strconv.Itoa(i+1)); err != nil {
				return err
			}
		}
		if version == 0 {
			return a.initialize(ctx, tx)
		}
		return nil
	})
}

// initialize completes a database whose tables have just been created.
func (a *Archive) initialize(ctx context.Context, tx transaction) error {
	if a.dialect.tuneSchema != "" {
		if _, err := tx.ExecContext(ctx, a.dialect.tuneSchema); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, setMetadata, "archive_id", rand.Text())
	return err
}

func readMetadata(ctx context.Context, q querier) (map[string]string, error) {
	metadata := map[string]string{}
	var name, value string
	return metadata, forEachRow(ctx, q, []any{&name, &value}, func() error {
		metadata[name] = value
		return nil
	}, "SELECT name, value FROM metadata")
}

// Identity tells whether an archive and a Redis store belong together.
type Identity struct {
	ArchiveID   string
	StoreID     string        // empty until SetStoreID
	Generations map[int]int64 // by partition; none for a partition without a saved batch
}

// GetIdentity reads the archive's identity.
func (a *Archive) GetIdentity(ctx context.Context) (Identity, error) {
	metadata, err := readMetadata(ctx, a.reader)
	if err != nil {
		return Identity{}, err
	}
	identity := Identity{ArchiveID: metadata["archive_id"], StoreID: metadata["store_id"], Generations: map[int]int64{}}
	var partition int
	var generation int64
	return identity, forEachRow(ctx, a.reader, []any{&partition, &generation}, func() error {
		identity.Generations[partition] = generation
		return nil
	}, "SELECT id, generation FROM partitions WHERE generation > 0")
}

// GetGeneration returns the number of batches that the partition has saved.
func (a *Archive) GetGeneration(ctx context.Context, partition int) (int64, error) {
	generations, err := queryValues[int64](ctx, a.reader, "SELECT generation FROM partitions WHERE id = $1", partition)
	return append(generations, 0)[0], err
}

// SetStoreID records the store that the archive belongs to.
func (a *Archive) SetStoreID(ctx context.Context, storeID string) error {
	return a.runInTransaction(ctx, func(ctx context.Context, tx transaction) error {
		_, err := tx.ExecContext(ctx, setMetadata, "store_id", storeID)
		return err
	})
}
