package localredis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/diskspace"
)

const (
	aofDirName    = "appendonlydir"
	manifestName  = "appendonly.aof.manifest"
	rewritePrefix = "temp-rewriteaof-"
)

var (
	aofNamePattern       = regexp.MustCompile(`^appendonly\.aof\.(\d+)\.(base\.rdb|base\.aof|incr\.aof)$`)
	manifestEntryPattern = regexp.MustCompile(`(?m)^file (\S+) seq \d+ type ([bi])\b`)
)

// prepareAOF removes a tail of zero bytes, which a power failure leaves. For other damage it changes nothing, and
// returns an error with the repair command.
func (s *Server) prepareAOF(program string) error {
	manifest, err := os.ReadFile(s.getAOFPath(manifestName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries := manifestEntryPattern.FindAllStringSubmatch(string(manifest), -1)
	if len(entries) == 0 {
		return s.checkNoUnlistedFiles()
	}
	for i, entry := range entries {
		path, isIncremental, isLast := s.getAOFPath(entry[1]), entry[2] == "i", i == len(entries)-1
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return s.newRestoreError(path + " is listed in the manifest, but does not exist")
		}
		if isIncremental {
			if err := s.prepareIncrementalFile(program, path, isLast); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) getAOFPath(name string) string { return filepath.Join(s.dir, aofDirName, name) }

func (s *Server) prepareIncrementalFile(program, path string, isLast bool) error {
	scan, err := scanAOF(path)
	switch damage := fmt.Sprintf("%s is damaged at byte %d of %d", path, scan.validEnd, scan.size); {
	case err != nil:
		return fmt.Errorf("check the append-only file: %w", err)
	case !isLast && scan.validEnd < scan.size:
		return s.newRestoreError(damage)
	case scan.isDamaged:
		checker := strings.TrimSuffix(program, "-server") + "-check-aof"
		return fmt.Errorf("%s. This command keeps a copy, and then discards the writes from there on, which may include accepted events:\n\n"+
			"  cp -p %s %s && %s --fix %s", damage,
			quoteForShell(path), quoteForShell(s.getCopyPath(path)), quoteForShell(checker), quoteForShell(path))
	case scan.dataEnd == scan.size:
		return nil
	}
	line := s.logger.Warn().Str("file", path).Int64("zero_bytes", scan.size-scan.dataEnd)
	// The zeros hold no information, so a full disk must not prevent the start.
	if copyPath := s.getCopyPath(path); copyIfSpace(path, copyPath, scan.size) == nil {
		line.Str("copy", copyPath)
	}
	if err := os.Truncate(path, scan.dataEnd); err != nil {
		return fmt.Errorf("remove the zero bytes at the end of the append-only file: %w", err)
	}
	line.Msg("removed zero bytes, such as a power failure leaves, from the end of the append-only file; delete the copy once it is not needed")
	return nil
}

func (s *Server) getCopyPath(path string) string {
	return filepath.Join(s.dir, filepath.Base(path)+formatDamagedSuffix())
}

func formatDamagedSuffix() string { return time.Now().UTC().Format(".damaged-20060102T150405") }

func copyIfSpace(sourcePath, targetPath string, size int64) error {
	if usage, _ := diskspace.Read(filepath.Dir(targetPath)); usage.Total > 0 && usage.Free < size+minReserveBytes {
		return errors.New("the disk has no space for a copy")
	}
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	return atomicfile.Write(targetPath, func(target io.Writer) error {
		_, err := io.Copy(target, source)
		return err
	})
}

// checkNoUnlistedFiles fails if there are AOF files but no manifest. Redis would start empty and overwrite them.
func (s *Server) checkNoUnlistedFiles() error {
	type aofFile struct {
		name     string
		sequence int
	}
	var bases, increments []aofFile
	entries, err := os.ReadDir(s.getAOFPath(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if match := aofNamePattern.FindStringSubmatch(entry.Name()); match != nil {
			if sequence, _ := strconv.Atoi(match[1]); match[2] == "incr.aof" {
				increments = append(increments, aofFile{entry.Name(), sequence})
			} else {
				bases = append(bases, aofFile{entry.Name(), sequence})
			}
		}
	}
	manifestPath := s.getAOFPath(manifestName)
	if len(bases)+len(increments) == 0 {
		return nil
	} else if len(bases) == 0 {
		return s.newRestoreError(manifestPath + " and the base file are missing")
	}
	compareSequences := func(a, b aofFile) int { return cmp.Compare(a.sequence, b.sequence) }
	if slices.SortFunc(increments, compareSequences); len(bases) > 1 { // a rewrite had just replaced all but the last
		increments = increments[max(len(increments)-1, 0):]
	}
	base := slices.MaxFunc(bases, compareSequences)
	content := fmt.Appendf(nil, `file %s seq %d type b\n`, base.name, base.sequence)
	for _, file := range increments {
		content = fmt.Appendf(content, `file %s seq %d type i\n`, file.name, file.sequence)
	}
	return fmt.Errorf("%s is missing or empty, so Redis would ignore the data next to it. This command recreates it:\n\n  printf %s > %s",
		manifestPath, quoteForShell(string(content)), quoteForShell(manifestPath))
}

// newRestoreError reports damage that redis-check-aof cannot repair.
func (s *Server) newRestoreError(damage string) error {
	return fmt.Errorf("%s\nThis cannot be repaired in place. Restore %s from a file backup; or move it away with this command, "+
		"start the service, and run `recapito import` with the latest export:\n\n  mv %s %s",
		damage, s.dir, quoteForShell(s.dir), quoteForShell(s.dir+formatDamagedSuffix()))
}

func quoteForShell(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
