package keyring

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func mustParse(t *testing.T, list string) *Keyring {
	t.Helper()
	ring, err := Parse(list)
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func TestRotation(t *testing.T) {
	t.Parallel()
	oldKey, newKey := Generate(), Generate()
	before, during, after := mustParse(t, oldKey), mustParse(t, newKey+", "+oldKey+"\r\n"), mustParse(t, newKey)
	plaintext, associatedData := []byte("a secret of some length"), []byte("acme/orders")

	sealed := before.Seal(plaintext, associatedData)
	if bytes.Contains(sealed, plaintext) || bytes.Equal(sealed, before.Seal(plaintext, associatedData)) {
		t.Error("the sealed value contains the plaintext or is deterministic")
	}
	if opened, err := during.Open(sealed, associatedData); err != nil || !bytes.Equal(opened, plaintext) || during.IsCurrent(sealed) {
		t.Errorf("with both keys: %q, %v, current %v", opened, err, during.IsCurrent(sealed))
	}
	if _, err := after.Open(sealed, associatedData); !errors.Is(err, ErrUnknownKey) {
		t.Errorf("without the old key: %v", err)
	}

	resealed := during.Seal(plaintext, associatedData)
	if opened, err := after.Open(resealed, associatedData); err != nil || !bytes.Equal(opened, plaintext) || !during.IsCurrent(resealed) {
		t.Errorf("after re-encryption: %q, %v, current %v", opened, err, during.IsCurrent(resealed))
	}
}

func TestOpenRejectsModifiedValueOrAssociatedData(t *testing.T) {
	t.Parallel()
	ring := mustParse(t, Generate())
	sealed := ring.Seal([]byte("secret"), []byte("acme"))
	if _, err := ring.Open(sealed, []byte("globex")); !errors.Is(err, ErrCorrupt) {
		t.Errorf("with other associated data: got %v, expected ErrCorrupt", err)
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		for _, corrupted := range [][]byte{changed, sealed[:i]} {
			if _, err := ring.Open(corrupted, []byte("acme")); err == nil {
				t.Errorf("Open accepted a value that was modified or truncated at byte %d", i)
			}
		}
	}
}

func TestParseErrorGivesKeyIndexButNotKey(t *testing.T) {
	t.Parallel()
	for list, expected := range map[string]string{",": "empty", "hunter2": "key 1", Generate() + ",aHVudGVyMg==": "key 2"} {
		_, err := Parse(list)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), list) {
			t.Errorf("%q: got %v, expected %q", list, err, expected)
		}
	}
}
