package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/store"
)

// Storage configures the store: the Redis at URL or, if URL is empty, a private Redis in DataDir.
type Storage struct {
	store.Config
	DataDir datadir.Dir
	// ArchiveURL is empty if there is no archive.
	ArchiveURL string
	// AllowAttach permits connecting to a private Redis that another process started, such as for export while serve runs.
	AllowAttach bool
}

// Open opens the store, first starting the private Redis if URL is empty. release closes both.
func (s Storage) Open(ctx context.Context) (opened *store.Store, release func(), err error) {
	redis.SetLogger(redisLogger{s.Logger})
	s.SettingNames = storeFlagNames
	stopRedis := func() {}
	if s.URL == "" {
		private, err := localredis.Start(ctx, s.DataDir.RedisDir(), s.Logger)
		if s.AllowAttach && errors.Is(err, localredis.ErrInUse) {
			private, err = localredis.Attach(s.DataDir.RedisDir())
		}
		if err != nil {
			return nil, nil, err
		}
		s.URL, s.Disk, stopRedis = private.URL, private.MonitorDisk(ctx, s.Logger), private.Close
		s.DefaultMemoryBudget = getAvailableMemory() / 4 // An AOF rewrite can double Redis' memory usage.
	}
	closeArchive := func() error { return nil }
	if s.ArchiveURL != "" {
		if s.Archive, err = archive.Open(ctx, s.ArchiveURL); err != nil {
			stopRedis()
			return nil, nil, fmt.Errorf("--archive-url: %w", err)
		}
		closeArchive = s.Archive.Close
	}
	if opened, err = store.Open(ctx, s.Config); err != nil {
		_ = closeArchive()
		stopRedis()
		return nil, nil, ReplaceConfigNames(err)
	}
	return opened, func() {
		_ = opened.Close()
		_ = closeArchive()
		stopRedis()
	}, nil
}

// getAvailableMemory returns the container's limit or the machine's RAM, whichever is less, or 0 if neither is known.
func getAvailableMemory() int64 {
	machine, _ := memlimit.FromSystem()
	if container, err := memlimit.FromCgroup(); err == nil {
		return int64(min(machine, container))
	}
	return int64(machine)
}

// redisLogger logs go-redis' messages at debug level: go-redis reports every failed dial, and the store already logs outages at a limited rate.
type redisLogger struct{ logger zerolog.Logger }

func (l redisLogger) Printf(_ context.Context, format string, args ...any) {
	l.logger.Debug().Msgf(format, args...)
}

// ReplaceConfigNames returns an error of the store with flags in place of the store.Config fields that it names.
func ReplaceConfigNames(err error) error { return errors.New(storeFlagNames.Replace(err.Error())) }

// storeFlagNames replaces the fields that the store's messages name with the flags that set them.
var storeFlagNames = strings.NewReplacer(
	"Config.URL", "--redis-url",
	"Config.Archive", "--archive-url",
	"Config.Mode", "--redis-mode",
	"Config.Prefix", "--redis-prefix",
	"Config.Partitions", "--partitions",
	"Config.AllowLossy", "--allow-lossy-redis",
	"Config.AssumeDurable", "--assume-durable-redis",
	"Config.MemoryBudget", "--memory",
	"Config.DiskBudget", "--disk",
	"Config.Keyring", "--encryption-key",
	"Retention.Events", "--retention",
	"Retention.IDs", "--idempotency-window",
	"Store.Check with CheckOptions.Repair", "recapito check --repair",
	"and CheckOptions.Lost", "--lost",
	"Config.TLS.CAFile", "--redis-tls-ca",
	"Config.TLS.CertFile", "--redis-tls-cert",
	"Config.TLS.KeyFile", "--redis-tls-key",
	"Config.TLS.ServerName", "--redis-tls-server-name",
)
