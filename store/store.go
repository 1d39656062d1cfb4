// Package store keeps Recapito's queues and state in Redis, and queries them.
//
// A tenant hashes to a partition, and all keys of a partition share a hash slot. Every state change is one
// Lua script on one partition, so the same layout runs on a single server, under Sentinel and on Cluster.
// internal/script/lua/lib/keys.lua lists the keys.
//
// Errors that callers can act on, including an unavailable Redis, wrap an *apperr.Error.
package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/encryption"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/routing"
	"github.com/recapito/recapito/store/internal/redisconn"
)

// Config selects the Redis and how it is used. Errors from Open refer to its fields as "Config.URL" and so on.
type Config struct {
	URL        string
	Mode       string // "standalone" (the default), "sentinel" or "cluster"
	TLS        TLSConfig
	Prefix     string
	Partitions int // 0: the recorded number, or for a new store 16 on a cluster and otherwise 1

	WaitReplicas  *int // nil: every replica that Sentinel or Cluster could promote
	AllowLossy    bool
	AssumeDurable bool // accept a Redis that does not reveal its configuration

	SkipsPairing bool             // accept any archive; such a store is only for Check
	MustExist    bool             // reject a Redis that holds no store, instead of creating one
	MemoryBudget int64            // for each primary, at most 75% of maxmemory; 0: that maximum, or 1 GiB without maxmemory
	Disk         Disk             // nil unless Redis runs on this machine
	Archive      *archive.Archive // nil keeps history in Redis
	// DefaultMemoryBudget replaces a MemoryBudget of 0. Import prefers the budget that the service has recorded.
	DefaultMemoryBudget int64
	DiskBudget          int64 // for the archive; 0: all but a reserve of SQLite's volume, and no limit for PostgreSQL
	Keyring             *keyring.Keyring
	Logger              zerolog.Logger
	// SettingNames, if set, replaces the names of fields in log messages and in the errors of an open store.
	SettingNames *strings.Replacer
}

type (
	// Durability holds the persistence settings of the least durable primary.
	Durability = redisconn.Durability
	// TLSConfig holds the settings for a rediss:// URL.
	TLSConfig = redisconn.TLSConfig
	// Disk is the file system of a Redis on this machine.
	Disk = redisconn.Disk
)

// Store is safe for concurrent use, and any number of processes may share one Redis.
type Store struct {
	config Config
	conn   *redisconn.Conn

	// Each kind of message has its own sampler, so that one cannot suppress another.
	workerLog, filterLog, archiveLog, reconcileLog, purgeWarnings zerolog.Logger

	rewriteDeniedWarning, budgetCapWarning sync.Once

	registry   *partition // holds the documents and the format record
	partitions []*partition
	archiveID  string // empty unless Open has paired the store with Config.Archive

	cipher           encryption.Cipher
	subscriptions    *subscriptionCache
	routes           *routing.Cache
	signals          *signals
	earlyTrimReports earlyTrimReports
	settledAuditIDs  settledAuditIDs
	serviceBudget    atomic.Int64 // the recorded memory budget, which only an import reads

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects to Redis, and migrates a store of an older format. It rejects a Redis that may lose writes, has a newer
// format, or was encrypted with another key.
func Open(ctx context.Context, config Config) (*Store, error) {
	config.Prefix, config.Mode = cmp.Or(config.Prefix, "recapito"), cmp.Or(config.Mode, "standalone")
	if strings.ContainsAny(config.Prefix, "{}") {
		return nil, errors.New("Config.Prefix must not contain { or }, which Redis reads as a hash tag")
	}
	conn, err := redisconn.Open(ctx, redisconn.Config{
		URL: config.URL, Mode: config.Mode, TLS: config.TLS, WaitReplicas: config.WaitReplicas, AllowLossy: config.AllowLossy,
		AssumeDurable: config.AssumeDurable, HasMemoryBudget: config.MemoryBudget > 0, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	s := &Store{
		config:        config,
		conn:          conn,
		workerLog:     config.Logger.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
		filterLog:     config.Logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
		archiveLog:    config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
		reconcileLog:  config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
		purgeWarnings: config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		registry:      &partition{prefix: config.Prefix + ":{registry}:"},
		cipher:        encryption.Cipher{Keyring: config.Keyring},
		subscriptions: newSubscriptionCache(),
		signals:       newSignals(),
	}
	s.routes = routing.NewCache(s.loadRoutes)
	if err := s.openFormat(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if err := s.pairWithArchive(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	conn.SetDisk(config.Disk) // only now, so that a store on a full disk can be opened and exported

	background, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() { s.sendNotifications(background) })
	s.background.Go(func() { s.conn.Subscribe(background, s.notificationChannel(), s.handleNotification) })
	return s, nil
}

// Close closes the store's connections. Calls in progress fail.
func (s *Store) Close() error {
	s.stop()
	defer s.background.Wait()
	return s.conn.Close()
}

// Durability returns the settings of Redis, which are read every second.
func (s *Store) Durability() Durability { return s.conn.Durability() }
