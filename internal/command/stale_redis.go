package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/localredis"
)

// recordRedisInUse records whether serve has left the private Redis in the data directory for an external one.
func (f *storageFlags) recordRedisInUse() error {
	dir := f.getDataDir()
	if dir == "" || !localredis.HasData(dir.RedisDir()) {
		return nil
	}
	if !f.isPrivate() {
		return atomicfile.WriteLine(dir.StaleMarkerFile(), time.Now().UTC().Format(time.RFC3339))
	}
	if err := os.Remove(dir.StaleMarkerFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// checkNotStale rejects a private Redis that the service no longer uses.
func (f *storageFlags) checkNotStale(ctx context.Context) error {
	dir := f.getDataDir()
	staleSince := dir.StaleSince()
	if !f.isPrivate() || staleSince == "" || localredis.IsRunning(ctx, dir.RedisDir()) {
		return nil
	}
	return fmt.Errorf("the private Redis in %s is stale: the service last started with --redis-url, at %.30q. "+
		"Pass the service's --redis-url and encryption key; or, to use the old data, delete %s", dir, staleSince, dir.StaleMarkerFile())
}
