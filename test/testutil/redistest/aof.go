package redistest

import (
	"os"
	"path/filepath"
)

// ReadAOF returns the concatenated files of the server's append-only directory.
func (s *Server) ReadAOF() string {
	var content []byte
	paths, _ := filepath.Glob(filepath.Join(s.Dir, "appendonlydir", "*"))
	for _, path := range paths {
		file, _ := os.ReadFile(path) // Redis deletes the files that a rewrite replaced in the background
		content = append(content, file...)
	}
	return string(content)
}
