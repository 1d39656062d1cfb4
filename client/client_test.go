package client_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/client"
)

func TestNewRejectsURLWithPasswordWithoutLeakingIt(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"http://ada:hunter2@host", "http://ada:hunter2/x@host", "http://ada:1/hunter2@host"} {
		if _, err := client.New(client.Config{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
