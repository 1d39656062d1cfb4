package cli

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/recapito/recapito/client"
)

// A checkpoint records how many events of a file are published. Events without an id get one derived from firstID,
// so a resumed run reuses the ids of the failed run, and the server deduplicates events whose response was lost.
type checkpoint struct {
	firstID []byte
	count   int
	sum     uint32 // CRC-32 of the first count events; detects a resume with a different file
}

func newCheckpoint() checkpoint {
	id, _ := hex.DecodeString(client.NewID())
	return checkpoint{firstID: id}
}

func parseCheckpoint(text string) (p checkpoint, err error) {
	if _, err = fmt.Sscanf(text, "%d-%x-%x", &p.count, &p.sum, &p.firstID); err != nil || len(p.firstID) != 16 || p.String() != text {
		return p, errors.New("--resume requires the checkpoint that was printed when publishing stopped")
	}
	return p, nil
}

func (p checkpoint) String() string { return fmt.Sprintf("%d-%08x-%x", p.count, p.sum, p.firstID) }

// nextID adds count to the low 64 bits of firstID, which are random.
func (p checkpoint) nextID() string {
	var id [16]byte
	copy(id[:], p.firstID)
	binary.BigEndian.PutUint64(id[8:], binary.BigEndian.Uint64(id[8:])+uint64(p.count))
	return hex.EncodeToString(id[:])
}

// advance returns the checkpoint after event.
func (p checkpoint) advance(tenant string, event client.NewEvent) checkpoint {
	p.count++
	p.sum = crc32.Update(p.sum, crc32.IEEETable, []byte(event.Type+" "+event.ID+" "+event.IdempotencyKey))
	p.sum = crc32.Update(p.sum, crc32.IEEETable, event.Data)
	p.sum = crc32.Update(p.sum, crc32.IEEETable, []byte(tenant))
	return p
}
