package store

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
)

func TestMessagesNameNoFlag(t *testing.T) {
	t.Parallel()
	flagInString := regexp.MustCompile(`"[^"\n]* --[a-z%][^"\n]*"`)
	for _, pattern := range []string{"*.go", "internal/*/*.go", "../internal/archive/*.go"} {
		for _, path := range must(filepath.Glob(pattern)) {
			if message := flagInString.Find(must(os.ReadFile(path))); message != nil && !strings.HasSuffix(path, "_test.go") {
				t.Errorf("%s has the message %s; expected a field's name, which Config.SettingNames translates", path, message)
			}
		}
	}
}

func TestATranslatedErrorKeepsItsCodeAndIdentity(t *testing.T) {
	t.Parallel()
	s := &Store{config: Config{SettingNames: strings.NewReplacer("Config.MemoryBudget", "--memory")}}
	err := s.translateSettingNamesInError(errStoreFull)
	appErr, _ := errors.AsType[*apperr.Error](err)
	expectEqual(t, "the detail names the flag", strings.Contains(appErr.Detail, "--memory"), true)
	expectEqual(t, "code", appErr.Code, errStoreFull.Code)
	expectEqual(t, "it matches the original", errors.Is(err, errStoreFull), true)
}
