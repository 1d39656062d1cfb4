package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestARunningNodeReconcilesAnEmptyRedisWithItsArchive(t *testing.T) {
	t.Parallel()
	archiveURL := "sqlite://" + filepath.Join(t.TempDir(), "archive.db")
	node := testbed.StartWith(t, testbed.Options{Args: []string{"--archive-after", "0s"}, ArchiveURL: archiveURL})
	archivedID := publishArchived(t, node)

	node.Redis.RestartEmpty()
	waitForReady(t, node)
	newID := publishArchived(t, node)
	node.Restart()
	for _, id := range []string{archivedID, newID} {
		node.Get(acme + "/events/" + id).ExpectStatus(http.StatusOK)
	}
}
