package archive

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// blockBytes is the uncompressed size at which a block ends. Larger blocks compress better, and are slower to read.
const blockBytes = 128 << 10

// The options are constant, so neither constructor can fail. Frames have a checksum, which detects corruption.
var (
	getCompressor = sync.OnceValue(func() *zstd.Encoder {
		// On JSON payloads the default level takes 1.7 times as long, and gains little.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(2*blockBytes))
		return encoder
	})
	getDecompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

var encodingBuffers = sync.Pool{New: func() any { return new(blockBuffers) }}

var (
	errTruncatedBlock = errors.New("a field extends beyond the end of the block")
	errEmptyBlock     = errors.New("the block has no records")
)

// encodeBlock returns the two columns of a block. records has each entry's sequence number and record, and payloads
// has the payloads in the same order. Each field follows its length.
func encodeBlock(entries []Entry) (records, payloads []byte) {
	buffers := encodingBuffers.Get().(*blockBuffers)
	defer encodingBuffers.Put(buffers)
	records, payloads = buffers.records[:0], buffers.payloads[:0]
	for _, entry := range entries {
		records = appendField(binary.AppendUvarint(records, uint64(entry.Seq)), entry.Record)
		payloads = appendField(payloads, entry.Payload)
	}
	buffers.records, buffers.payloads = records, payloads
	return compress(records), compress(payloads)
}

func compress(column []byte) []byte {
	return getCompressor().EncodeAll(column, make([]byte, 0, len(column)/2))
}

func appendField(block, field []byte) []byte {
	return append(binary.AppendUvarint(block, uint64(len(field))), field...)
}

// decodeBlock reverses encodeBlock. If payloads is nil, the entries have none.
func decodeBlock(blockID int64, records, payloads []byte) ([]Entry, error) {
	return new(blockBuffers).decode(blockID, records, payloads)
}

// blockBuffers holds the memory of a decoded block, which the next call of decode reuses.
type blockBuffers struct {
	records, payloads []byte
	entries           []Entry
}

func (b *blockBuffers) decode(blockID int64, records, payloads []byte) (_ []Entry, err error) {
	withPayloads := payloads != nil
	if b.records, err = getDecompressor().DecodeAll(records, b.records[:0]); err == nil && withPayloads {
		b.payloads, err = getDecompressor().DecodeAll(payloads, b.payloads[:0])
	}
	records, payloads, b.entries = b.records, b.payloads, b.entries[:0]
	for err == nil && len(records) > 0 {
		seq, size := binary.Uvarint(records)
		entry := Entry{Seq: int64(seq)}
		if entry.Record, records, err = cutField(records[max(size, 0):]); err == nil && withPayloads {
			entry.Payload, payloads, err = cutField(payloads)
		}
		b.entries = append(b.entries, entry)
	}
	if err == nil && len(b.entries) == 0 { // zstd accepts an empty input, which has no checksum
		err = errEmptyBlock
	}
	if err != nil {
		return nil, &CorruptBlockError{BlockID: blockID, cause: err}
	}
	return b.entries, nil
}

func cutField(block []byte) (field, rest []byte, err error) {
	length, size := binary.Uvarint(block)
	if size <= 0 || length > uint64(len(block)-size) {
		return nil, nil, errTruncatedBlock
	}
	end := size + int(length)
	return block[size:end:end], block[end:], nil
}
