package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/internal/server"
	"github.com/recapito/recapito/store"
)

// storageFlags are the flags of every command that opens the store.
type storageFlags struct {
	store.Config
	dataDir       string
	encryptionKey keyFlags
	redisURL      keyFlags
	archiveURL    keyFlags
}

func (f *storageFlags) register(flags *pflag.FlagSet) {
	f.encryptionKey.register(flags, "encryption-key", "`key` for stored secrets, 32 bytes in base64; of a comma-separated list, the first encrypts")
	flags.StringVar(&f.dataDir, "data-dir", string(datadir.Default()), "`directory` of the private Redis and the generated keys")
	f.redisURL.register(flags, "redis-url", "use the Redis at this redis://, rediss:// or unix:// `URL` instead of a private one")
	flags.StringVar(&f.Mode, "redis-mode", "standalone", "`mode` of that Redis: standalone, sentinel or cluster")
	flags.StringVar(&f.Prefix, "redis-prefix", "recapito", "prefix of every Redis key")
	flags.IntVar(&f.Partitions, "partitions", 0, "number of partitions across which tenants are sharded; fixed at first start (default 16 on a cluster, else 1)")
	flags.StringVar(&f.TLS.CAFile, "redis-tls-ca", "", "PEM `file` with the CA certificates of a rediss:// server (default the system's)")
	flags.StringVar(&f.TLS.CertFile, "redis-tls-cert", "", "PEM `file` with the client certificate for Redis")
	flags.StringVar(&f.TLS.KeyFile, "redis-tls-key", "", "PEM `file` with that certificate's private key")
	flags.StringVar(&f.TLS.ServerName, "redis-tls-server-name", "", "`name` to verify in every Redis certificate (default the dialled host)")
	flags.Var(waitReplicasValue{&f.WaitReplicas}, "wait-replicas", "number of replicas that must confirm each write; auto is all that Sentinel or Cluster could promote")
	flags.BoolVar(&f.AssumeDurable, "assume-durable-redis", false, "accept a Redis that hides its configuration, because its provider guarantees durability")
	flags.BoolVar(&f.AllowLossy, "allow-lossy-redis", false, "accept a Redis that may lose acknowledged writes")
	flags.Var((*byteSize)(&f.MemoryBudget), "memory", "memory budget for each Redis primary (default a quarter of RAM if private, else 75% of maxmemory or 1GiB)")
	f.archiveURL.register(flags, "archive-url", "`URL` of the archive: sqlite:///PATH, postgres://... or off (default a file in --data-dir; off with --redis-url)")
	flags.Var((*byteSize)(&f.DiskBudget), "disk", "disk budget of the archive (default all but a reserve of SQLite's volume)")
}

func (f *storageFlags) isPrivate() bool { return !f.redisURL.isSet() }

func (f *storageFlags) getDataDir() datadir.Dir { return datadir.Dir(f.dataDir) }

func (f *storageFlags) check() error {
	switch {
	case !slices.Contains([]string{"standalone", "sentinel", "cluster"}, f.Mode):
		return fmt.Errorf("--redis-mode is %q; use standalone, sentinel or cluster", f.Mode)
	case f.isPrivate() && (f.Mode != "standalone" || f.WaitReplicas != nil && *f.WaitReplicas > 0):
		return errors.New("--redis-mode and --wait-replicas need --redis-url; the private Redis is standalone")
	case f.isPrivate() && f.dataDir == "":
		return errors.New("this user has no home directory; set --data-dir")
	case f.Partitions < 0:
		return errors.New("--partitions cannot be negative")
	case f.MemoryBudget != 0 && f.MemoryBudget < 1<<20:
		return errors.New("--memory must be at least 1MiB; specify a unit, as in 512MiB")
	case f.DiskBudget != 0 && f.DiskBudget < 1<<20:
		return errors.New("--disk must be at least 1MiB; specify a unit, as in 100GiB")
	default:
		return nil
	}
}

// resolve reads the encryption key, which for a private Redis is read from the data directory unless a flag sets it.
func (f *storageFlags) resolve(logger zerolog.Logger) (server.Storage, error) {
	storage := server.Storage{Config: f.Config, DataDir: f.getDataDir()}
	storage.Logger = logger
	var err error
	if storage.URL, err = f.redisURL.readNonBlank(); err != nil {
		return storage, err
	}
	if storage.ArchiveURL, err = f.resolveArchiveURL(); err != nil {
		return storage, err
	}
	if !f.encryptionKey.isSet() {
		if !f.isPrivate() {
			return storage, errors.New("--redis-url requires the service's --encryption-key or --encryption-key-file")
		}
		f.encryptionKey.file = f.getDataDir().EncryptionKeyFile()
	}
	keys, err := f.encryptionKey.read()
	if err != nil {
		return storage, err
	}
	storage.Keyring, err = keyring.Parse(keys)
	return storage, err
}

// resolveArchiveURL returns "" if the archive is off.
func (f *storageFlags) resolveArchiveURL() (string, error) {
	url, err := f.archiveURL.read()
	switch {
	case err != nil || url == "off":
		return "", err
	case url == "" && f.archiveURL.isSet():
		return "", errors.New("--archive-url is blank; expected sqlite:///PATH, postgres://USER@HOST/DATABASE or off")
	case url == "" && f.isPrivate():
		path, err := filepath.Abs(f.getDataDir().ArchiveFile())
		return archive.FormatSQLiteURL(path), err
	case url == "" && f.DiskBudget > 0:
		return "", errors.New("--disk needs an archive; set --archive-url")
	}
	return url, nil
}

// open opens the store for a command that may run concurrently with the service.
func (f *storageFlags) open(ctx context.Context) (opened *store.Store, release func(), err error) {
	logger, err := (&logFlags{level: "warn", format: "console"}).newLogger()
	if err := errors.Join(err, f.check()); err != nil {
		return nil, nil, err
	}
	if err := f.checkNotStale(ctx); err != nil {
		return nil, nil, err
	}
	storage, err := f.resolve(logger)
	if err != nil {
		return nil, nil, err
	}
	// Only serve adds the default archive to existing data. The service may run with it off, and could then not restart.
	if dir := f.getDataDir(); f.isPrivate() && !f.archiveURL.isSet() && !f.SkipsPairing && localredis.HasData(dir.RedisDir()) {
		if _, err := os.Stat(dir.ArchiveFile()); errors.Is(err, fs.ErrNotExist) {
			storage.ArchiveURL = ""
		}
	}
	storage.AllowAttach = true
	return storage.Open(ctx)
}

// openExisting is like open, but fails if the store does not exist, so that a mistyped flag cannot select an empty store.
func (f *storageFlags) openExisting(ctx context.Context) (opened *store.Store, release func(), err error) {
	if f.isPrivate() && !localredis.HasData(f.getDataDir().RedisDir()) {
		return nil, nil, fmt.Errorf("%s holds no data that this user can read; set the service's --data-dir or --redis-url", f.dataDir)
	}
	f.MustExist = true
	return f.open(ctx)
}

// describeStore identifies the store without its URL, which may contain a password.
func (f *storageFlags) describeStore() string {
	if f.isPrivate() {
		return "the private Redis in " + f.dataDir
	}
	return "the Redis at --redis-url"
}
