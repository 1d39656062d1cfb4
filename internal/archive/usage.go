package archive

import (
	"context"
	"path/filepath"

	"github.com/recapito/recapito/internal/diskspace"
)

// bytesPerRow estimates a row of events or deliveries in PostgreSQL, with its index entries.
const bytesPerRow = 220

// Usage describes the archive's disk space, in bytes.
type Usage struct {
	Used      int64 // by live data; for PostgreSQL an estimate, since its files do not shrink
	Allocated int64 // Used and the free pages that SQLite will reuse
	// Volume is SQLite's file system. It is zero for PostgreSQL.
	Volume diskspace.Usage
}

// GetUsage reads the archive's current size.
func (a *Archive) GetUsage(ctx context.Context) (Usage, error) {
	rows, err := queryRows(ctx, a.reader, func(u *Usage) []any { return []any{&u.Used, &u.Allocated} }, a.dialect.usageQuery)
	if err != nil {
		return Usage{}, err
	}
	usage := rows[0]
	if a.path != "" {
		usage.Volume, err = diskspace.Read(filepath.Dir(a.path))
	}
	return usage, err
}
