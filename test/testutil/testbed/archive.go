package testbed

import (
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/archivetest"
)

const archiveVariable = "RECAPITO_TEST_ARCHIVE"

// The values of Options.ArchiveURL for a test that must not follow $RECAPITO_TEST_ARCHIVE.
const (
	ArchiveOff     = "off"
	ArchiveDefault = "default" // no --archive-url
)

// configureArchive applies archiveVariable to options that name no archive. Nodes on one Redis share an archive.
func configureArchive(t T, options *Options) {
	t.Helper()
	if options.ArchiveURL != "" || os.Getenv(archiveVariable) == "" {
		return
	}
	options.Env = append([]string{"RECAPITO_ARCHIVE_AFTER=0s"}, options.Env...)
	if options.Redis == nil {
		options.ArchiveURL = newArchiveURL(t)
		return
	}
	if options.Redis.archiveURL == "" {
		options.Redis.archiveURL = newArchiveURL(t)
	}
	options.ArchiveURL = options.Redis.archiveURL
}

func newArchiveURL(t T) string {
	t.Helper()
	dialect, serverURL := os.Getenv(archiveVariable), os.Getenv(archivetest.PostgresVariable)
	switch {
	case dialect == "sqlite":
		return archivetest.NewSQLiteURL(t)
	case dialect != "postgres":
		t.Fatalf("%s is %q; expected sqlite or postgres", archiveVariable, dialect)
	case serverURL == "":
		t.Fatalf("%s is postgres, but %s is not set; expected the URL of a server", archiveVariable, archivetest.PostgresVariable)
	}
	return archivetest.NewSchemaURL(t, serverURL)
}

// CheckAllEvicted returns an error while a data server holds an event.
func (r *Redis) CheckAllEvicted() error {
	for _, client := range r.Clients() {
		if err := CheckAllEvicted(client); err != nil {
			return err
		}
	}
	return nil
}

// CheckAllEvicted returns an error while the server holds an event.
func CheckAllEvicted(client *redis.Client) error {
	keys, err := client.Keys(context.Background(), "*:events").Result()
	if len(keys) > 0 {
		return fmt.Errorf("the key %s still holds events", keys[0])
	}
	return err
}
