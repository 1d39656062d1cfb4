// Package archive keeps events that have left Redis in SQLite or PostgreSQL.
//
// An event's records and payload are opaque bytes in a compressed block; ordinary rows index them. Any node may read.
// Only the holder of a partition's lease writes, through a Writer. Redis has the current version of an event if it
// has the event at all, so a row can be stale, and the caller must check what a query returns against Redis.
package archive

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// These bound a call to a database that has stopped responding.
const (
	readTimeout  = 5 * time.Second
	writeTimeout = 30 * time.Second
)

// MaxPartitions is the factor between a tenant's UID and its TenantID.
const MaxPartitions = 256

// TenantID identifies a tenant in the archive. IDs sort like the tenants' UIDs.
type TenantID int64

// NewTenantID combines a tenant's UID, which is unique in its partition, with the partition's index.
func NewTenantID(uid uint32, partition int) TenantID {
	return TenantID(uid)*MaxPartitions + TenantID(partition)
}

// UID returns the tenant's UID.
func (id TenantID) UID() uint32 { return uint32(id / MaxPartitions) }

// Partition returns the index of the tenant's partition.
func (id TenantID) Partition() int { return int(id % MaxPartitions) }

// Entry is what a block holds of one event.
type Entry struct {
	Seq             int64
	Record, Payload []byte
}

// Event is an Entry with the values that are indexed. Times are milliseconds since the Unix epoch.
type Event struct {
	Entry
	ID, Type   string
	AcceptedAt int64
	Tags       []string
	Deliveries []Delivery
}

// Delivery holds the indexed values of one delivery of an Event.
type Delivery struct {
	SubscriptionUID, SubscriptionID string
	Status                          webhook.DeliveryStatus
	StatusAt                        int64
	AttemptCount                    int
	LastError                       string
	HasFailedAttempts               bool
	StatusCodes                     []int // of its attempts, distinct and ascending
	BacklogPosition                 int64 // 0 unless it waits in its subscription's backlog
}

// Archive is safe for concurrent use.
type Archive struct {
	dialect        dialect
	reader, writer *sql.DB
	scanSemaphore  chan struct{}
	path           string // of the SQLite file
}

// Open connects to the database at rawURL, which is sqlite:///PATH or postgres://..., and migrates its schema.
func Open(ctx context.Context, rawURL string) (*Archive, error) {
	var a *Archive
	var err error
	switch scheme, rest, _ := strings.Cut(rawURL, "://"); scheme {
	case "sqlite":
		a, err = openSQLite(rest)
	case "postgres", "postgresql":
		a, err = openPostgres(rawURL)
	default: // The URL is not quoted, since it may contain a password.
		err = errors.New("the archive URL has an unknown scheme; expected sqlite:///PATH, postgres://USER@HOST/DATABASE or off")
	}
	if err != nil {
		return nil, err
	}
	a.scanSemaphore = newScanSemaphore()
	if err := a.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the archive: %w", err), a.Close())
	}
	return a, nil
}

// Close closes the connections.
func (a *Archive) Close() error { return errors.Join(a.reader.Close(), a.writer.Close()) }
