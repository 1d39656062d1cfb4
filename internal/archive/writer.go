package archive

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrLeaseLost means that another Writer has been created for the partition.
var ErrLeaseLost = errors.New("another node has taken over archiving the partition")

// Writer changes the rows of one partition. Its methods fail with ErrLeaseLost once there is a newer Writer, so a node
// that stalls beyond its lease cannot overwrite its successor's rows.
type Writer struct {
	archive    *Archive
	partition  int
	leaseToken string
}

// NewWriter returns a Writer for the holder of the partition's lease, and disables the previous one.
func (a *Archive) NewWriter(ctx context.Context, partition int, leaseToken string) (*Writer, error) {
	err := a.runInTransaction(ctx, func(ctx context.Context, tx transaction) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO partitions (id, lease_token, generation) VALUES ($1, $2, 0)
			ON CONFLICT (id) DO UPDATE SET lease_token = excluded.lease_token`, partition, leaseToken)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Writer{archive: a, partition: partition, leaseToken: leaseToken}, nil
}

// runFenced runs a transaction that holds the lock on the partition's row. run gets the partition's generation.
func (w *Writer) runFenced(ctx context.Context, run func(ctx context.Context, tx transaction, generation int64) error) error {
	return w.archive.runInTransaction(ctx, func(ctx context.Context, tx transaction) error {
		var generation int64
		err := tx.QueryRowContext(ctx, "UPDATE partitions SET lease_token = lease_token WHERE id = $1 AND lease_token = $2 RETURNING generation",
			w.partition, w.leaseToken).Scan(&generation)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrLeaseLost
		} else if err != nil {
			return err
		}
		if err := run(ctx, tx, generation); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE partitions SET estimated_bytes = estimated_bytes + $1 WHERE id = $2", *tx.addedBytes, w.partition)
		return err
	})
}

// GenerationError means that the archive and Redis come from different points in time.
type GenerationError struct {
	Partition      int
	Archive, Redis int64
}

func (e *GenerationError) Error() string {
	return fmt.Sprintf("the archive has generation %d of partition %d and Redis has %d, so they were restored from different times; "+
		"restore a matching pair, or run Store.Check with CheckOptions.Repair", e.Archive, e.Partition, e.Redis)
}

// CheckGenerations returns a *GenerationError unless the two agree. The archive is ahead by one between
// saving a batch and evicting it from Redis.
func CheckGenerations(partition int, inArchive, inRedis int64) error {
	if inArchive != inRedis && inArchive != inRedis+1 {
		return &GenerationError{Partition: partition, Archive: inArchive, Redis: inRedis}
	}
	return nil
}

// PurgeLog removes the data that earlier calls deleted from SQLite's write-ahead log.
func (a *Archive) PurgeLog(ctx context.Context) error {
	return a.dialect.purgeLog(ctx, a.writer)
}
