package command

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/localredis"
)

func newKeygenCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Generate a root API key and an encryption key",
		Long:  "Generate the two keys that every node on one Redis shares.\nKeep a copy of the encryption key: stored secrets and exports cannot be read without it.",
		Example: `  (umask 077; recapito keygen > recapito.env)
  recapito keygen --dir /etc/recapito/keys`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path == "" {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s=%s\n%s=%s\n",
					formatVariableName("api-key"), newRootKey(), formatVariableName("encryption-key"), keyring.Generate())
				return err
			}
			dir := datadir.Dir(path)
			if err := ensureEncryptionKey(dir); err != nil {
				return err
			}
			if err := ensureKeyFile(dir.APIKeyFile(), newRootKey()); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s=%s\n%s=%s\n",
				formatVariableName("api-key-file"), dir.APIKeyFile(), formatVariableName("encryption-key-file"), dir.EncryptionKeyFile())
			return err
		},
	}
	cmd.Flags().StringVar(&path, "dir", "", "write the keys to files in this `directory`; existing key files are not overwritten")
	return cmd
}

func newRootKey() string { return "rk_root_" + rand.Text() }

// ensureEncryptionKey generates dir's encryption key if there is none. It fails if dir has data but no key.
func ensureEncryptionKey(dir datadir.Dir) error {
	if _, err := os.Stat(dir.EncryptionKeyFile()); errors.Is(err, fs.ErrNotExist) && localredis.HasData(dir.RedisDir()) {
		return fmt.Errorf("%s holds data but not its encryption key; restore %s, or set --encryption-key", dir, dir.EncryptionKeyFile())
	}
	return ensureKeyFile(dir.EncryptionKeyFile(), keyring.Generate())
}

// ensureKeyFile writes key to path, unless that file exists.
func ensureKeyFile(path, key string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The lock prevents concurrent first starts from overwriting each other's key.
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.WriteLine(path, key)
}
