package localredis

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
)

var errMalformedCommand = errors.New("malformed command")

// aofScan describes an incremental AOF by offsets in bytes.
type aofScan struct {
	size      int64
	dataEnd   int64 // size without the trailing zero bytes
	validEnd  int64 // the end of the last well-formed command
	isDamaged bool  // the bytes from validEnd to dataEnd are not the start of one command
}

// scanAOF checks the framing of each command. Redis' own check is weaker: it takes a corrupt length for a truncated
// write, and then discards the rest of the file.
func scanAOF(path string) (scan aofScan, err error) {
	file, err := os.Open(path)
	if err != nil {
		return scan, err
	}
	defer file.Close()
	if scan.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return scan, err
	}
	if scan.dataEnd, err = findDataEnd(file, scan.size); err != nil {
		return scan, err
	}
	reader := commandReader{Reader: bufio.NewReaderSize(io.NewSectionReader(file, 0, scan.dataEnd), 1<<20)}
	for err == nil {
		scan.validEnd = reader.offset
		err = reader.skipCommand()
	}
	switch {
	case errors.Is(err, errMalformedCommand):
		scan.isDamaged, err = true, nil
	case errors.Is(err, io.EOF):
		scan.isDamaged, err = containsCommit(io.NewSectionReader(file, scan.validEnd, scan.dataEnd-scan.validEnd))
	}
	return scan, err
}

// findDataEnd returns the offset after the last non-zero byte. A complete command ends in CRLF, never in a zero.
func findDataEnd(file io.ReaderAt, size int64) (int64, error) {
	buffer := make([]byte, 64<<10)
	for end := size; end > 0; {
		start := max(end-int64(len(buffer)), 0)
		if _, err := file.ReadAt(buffer[:end-start], start); err != nil {
			return 0, err
		}
		if length := len(bytes.TrimRight(buffer[:end-start], "\x00")); length > 0 {
			return start + int64(length), nil
		}
		end = start
	}
	return 0, nil
}

// containsCommit reports whether the tail holds the end of a transaction, which a truncated command would not.
func containsCommit(tail io.Reader) (bool, error) {
	const commit = "\r\n*1\r\n$4\r\nEXEC\r\n"
	reader := bufio.NewReaderSize(tail, 64<<10)
	for {
		window, err := reader.Peek(reader.Size())
		if found := bytes.Contains(window, []byte(commit)); found || errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return false, err
		}
		_, _ = reader.Discard(len(window) - len(commit))
	}
}

// commandReader reads RESP arrays of bulk strings. Its methods return io.EOF at the end of the input.
type commandReader struct {
	*bufio.Reader
	offset int64
}

func (r *commandReader) skipCommand() error {
	argumentCount, err := r.readLength('*')
	for ; err == nil && argumentCount > 0; argumentCount-- {
		err = r.skipArgument()
	}
	return err
}

func (r *commandReader) skipArgument() error {
	length, err := r.readLength('$')
	if err != nil {
		return err
	}
	if _, err := r.Discard(length); err != nil {
		return err
	}
	line, err := r.readLine('\r')
	if r.offset += int64(length); err == nil && len(line) != len("\r\n") {
		return errMalformedCommand
	}
	return err
}

func (r *commandReader) readLength(prefix byte) (int, error) {
	line, err := r.readLine(prefix)
	if err != nil {
		return 0, err
	}
	length, err := strconv.Atoi(string(bytes.TrimSuffix(line[1:], []byte("\r\n"))))
	if err != nil || length < 0 {
		return 0, errMalformedCommand
	}
	return length, nil
}

func (r *commandReader) readLine(prefix byte) ([]byte, error) {
	const maxLineLength = 24 // a prefix, a 64-bit number and CRLF
	line, err := r.ReadSlice('\n')
	if r.offset += int64(len(line)); len(line) > maxLineLength || len(line) > 0 && line[0] != prefix {
		return nil, errMalformedCommand
	}
	return line, err
}
