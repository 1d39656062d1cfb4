package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/textfile"
)

// maxInputBytes limits any input that is read into memory. It equals the API's largest request body.
const maxInputBytes = client.MaxBatchBytes

// openInput opens path, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// normalizeLineEndings replaces CRLF and CR with LF. The JSON value is unchanged, because a string cannot contain a raw CR.
func normalizeLineEndings(json []byte) []byte {
	if bytes.IndexByte(json, '\r') < 0 {
		return json
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(json, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// readBytes reads the file at path, up to maxInputBytes. Cancelling ctx interrupts it.
func readBytes(ctx context.Context, path string) ([]byte, error) {
	return readWithContext(ctx, func() ([]byte, error) {
		file, err := openInput(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxInputBytes+1))
		if len(content) > maxInputBytes {
			return nil, fmt.Errorf("%s exceeds the limit of %d MiB", file.Name(), maxInputBytes>>20)
		}
		return content, err
	})
}

// readText is readBytes followed by conversion to UTF-8.
func readText(ctx context.Context, path string) ([]byte, error) {
	content, err := readBytes(ctx, path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(textfile.NewReader(bytes.NewReader(content)))
}

// readJSONFlag returns the JSON in a flag's value, or in the file given as @FILE or @-. It returns nil if the flag is not set.
func (s *session) readJSONFlag(ctx context.Context, name string) ([]byte, error) {
	if !s.isFlagSet(name) {
		return nil, nil
	}
	text, source := []byte(s.getFlag(name)), "--"+name
	hint := "; quote the JSON for your shell, or pass a file as @FILE"
	if path, ok := strings.CutPrefix(s.getFlag(name), "@"); ok {
		content, err := readText(ctx, path)
		if err != nil {
			return nil, err
		}
		text, source, hint = normalizeLineEndings(content), source+" @"+path, ""
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty; expected JSON, such as {}", source)
	}
	raw, err := strictjson.ParseRaw(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", source, err, hint)
	}
	return raw.Bytes(), nil
}
