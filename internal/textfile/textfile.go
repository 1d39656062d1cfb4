// Package textfile reads users' text files, which Windows programs save with a byte order mark.
package textfile

import (
	"bufio"
	"crypto/tls"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader strips a byte order mark, and transcodes to UTF-8 if the mark indicates UTF-16.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, 256<<10), unicode.BOMOverride(transform.Nop))
}

// Read returns a file's content through NewReader.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(NewReader(file))
}

// LoadKeyPair is tls.LoadX509KeyPair through Read.
func LoadKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	certPEM, err := Read(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyPEM, err := Read(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}
