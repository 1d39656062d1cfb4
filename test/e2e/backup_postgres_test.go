//go:build postgres

package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// This follows docs/backup.md: the move from SQLite, and then the restore of a dump that is older than Redis.
func TestMoveToPostgresAndRestoreADump(t *testing.T) {
	t.Parallel()
	server, receiver, directory := pgtest.Start(t), testbed.NewReceiver(t), t.TempDir()
	source := testbed.StartWith(t, testbed.Options{Private: true, Args: []string{"--archive-after", "0s"}})
	sub := source.Subscribe("acme", receiver.URL, nil)
	deliveredID := publishArchived(t, source)
	source.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	pendingID := publishArchived(t, source)
	stopNode(t, source)

	export, databaseURL := filepath.Join(directory, "move.jsonl"), server.CreateDatabase(t)
	key := []string{"--encryption-key=", "--encryption-key-file", datadir.Dir(source.DataDir).EncryptionKeyFile()}
	target := testbed.New(t, testbed.Options{ArchiveURL: databaseURL, Args: append([]string{"--archive-after", "0s"}, key...)})
	mustRunCommand(t, source, "export", "--history", export)
	mustRunCommand(t, target, append([]string{"import", export}, key...)...)
	expectCommandOutput(t, target, true, "Checked 2 events", append([]string{"check"}, key...)...)
	target.Restart()
	target.WaitForValue(acme, "bytes", "0")
	target.Get(acme + "/events/" + deliveredID).ExpectStatus(http.StatusOK)

	dump := filepath.Join(directory, "archive.dump")
	runProgram(t, pgtest.FindProgram(t, "pg_dump"), "--format=custom", "--file="+dump, databaseURL)
	target.Do(http.MethodDelete, acme+"/events/"+deliveredID, nil).ExpectStatus(http.StatusNoContent)
	lostID := publishArchived(t, target)
	stopNode(t, target)
	runProgram(t, pgtest.FindProgram(t, "pg_restore"), "--clean", "--if-exists", "--no-owner", "--dbname="+databaseURL, dump)
	expectCommandOutput(t, target, true, "lost_events  ", append([]string{"check", "--repair"}, key...)...)
	target.Restart()
	target.Get(acme + "/events/" + lostID).ExpectStatus(http.StatusNotFound)
	target.WaitForValue(acme+"/events/"+deliveredID, "erased", "true")
	target.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	receiver.WaitForIDs(deliveredID, pendingID)
	target.WaitForValue(acme, "pending", "0")
}
