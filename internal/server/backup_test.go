package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func tryCommand(t *testing.T, env []string, args ...string) (string, error) {
	t.Helper()
	cmd := testbed.NewCommand(t, args...)
	cmd.Env = append(cmd.Env, env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func runCommand(t *testing.T, env []string, args ...string) string {
	t.Helper()
	output, err := tryCommand(t, env, args...)
	if err != nil {
		t.Fatalf("recapito %v: %v\n%s", args, err, output)
	}
	return output
}

func expectCommandFailure(t *testing.T, env []string, args ...string) string {
	t.Helper()
	output, err := tryCommand(t, env, args...)
	if err == nil {
		t.Fatalf("recapito %v succeeded:\n%s", args, output)
	}
	return output
}

func TestMigrateFromPrivateRedis(t *testing.T) {
	t.Parallel()
	source, receiver := testbed.StartWith(t, testbed.Options{Private: true}), testbed.NewReceiver(t)
	subscription := source.Subscribe("acme", receiver.URL, nil)
	source.Post(subscription.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	id := source.Publish("acme", "order.paid", `{"order": 42}`)

	backups := t.TempDir()
	backup := filepath.Join(backups, "backup.jsonl")
	expectContains(t, runCommand(t, source.StoreEnv(), "export", backup), "1 subscription, 1 event, 1 delivery")
	source.Get("/readyz").ExpectStatus(http.StatusOK)
	if err := source.Terminate(); err != nil {
		t.Fatal(err)
	}
	expectContains(t, runCommand(t, source.StoreEnv(), "export", backup), "1 subscription, 1 event, 1 delivery")
	expectContains(t, expectCommandFailure(t, nil, "export", backup, "--data-dir", t.TempDir()), "holds no data")
	files, _ := os.ReadDir(backups)
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 || len(files) != 1 {
		t.Fatalf("backup file = %v, error = %v, directory entries = %v; expected one file with mode 0600", info, err, files)
	}

	key := []string{"--encryption-key=", "--encryption-key-file", datadir.Dir(source.DataDir).EncryptionKeyFile()}
	target := testbed.Start(t, append(key, "--partitions", "3")...)
	content, _ := os.ReadFile(backup)
	expectCommandFailure(t, target.StoreEnv(), append([]string{"import", writeFile(t, content[:len(content)-10])}, key...)...)
	runCommand(t, target.StoreEnv(), append([]string{"import", backup}, key...)...)
	target.Post(subscription.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	request := receiver.WaitForIDs(id)[0]
	if err := signer.Verify(request.Header, request.Body, subscription.Secret); err != nil {
		t.Error(err)
	}
}

func TestImportDoesNotRestoreRevokedKey(t *testing.T) {
	t.Parallel()
	node, backup := testbed.Start(t), filepath.Join(t.TempDir(), "backup.jsonl")
	key := node.Post("/v1/api-keys", testbed.Object{"name": "leaked", "role": "admin"}).ExpectStatus(http.StatusCreated)
	runCommand(t, node.StoreEnv(), "export", backup)
	node.Do(http.MethodDelete, "/v1/api-keys/"+key.Text("id"), nil).ExpectStatus(http.StatusNoContent)
	runCommand(t, node.StoreEnv(), "import", backup)
	node.WithKey(key.Text("key")).Get("/v1/tenants").ExpectStatus(http.StatusUnauthorized)
}

func TestReencryptAllowsRemovingOldKey(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	subscription := node.Subscribe("acme", testbed.NewReceiver(t).URL, nil)
	newKey := keyring.Generate()
	bothKeysFlag := "--encryption-key=" + strings.Join([]string{newKey, testbed.EncryptionKey}, ",")

	node.Restart(bothKeysFlag)
	node.ExpectStartFailure("--encryption-key", newKey)
	expectContains(t, runCommand(t, node.StoreEnv(), "reencrypt", bothKeysFlag), "Re-encrypted 1 subscription")
	node.Restart("--encryption-key", newKey)
	if got := node.Get(subscription.Path + "/secret").Text("secret"); got != subscription.Secret {
		t.Errorf("secret = %q after re-encryption, expected it unchanged", got)
	}
}

func TestExportDoesNotAttachTheDefaultArchive(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Private: true, ArchiveURL: testbed.ArchiveOff})
	node.Publish("acme", "order.paid", "{}")
	runCommand(t, nil, "export", filepath.Join(t.TempDir(), "backup.jsonl"), "--data-dir", node.DataDir)
	node.Restart()
	node.Get("/readyz").ExpectStatus(http.StatusOK)
}
