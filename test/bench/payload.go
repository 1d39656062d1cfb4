package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
)

const (
	kb = 1024

	// Every payload starts with its serial number, which identifies it to the receiver. All serials have ten digits.
	serialPrefix = `{"serial":`
	serialBase   = 1_000_000_000
	serialEnd    = len(serialPrefix) + 10

	// corpusBytes exceeds a compressor's window and the CPU's L1 and L2 caches.
	corpusBytes = 8 << 20

	letters      = "eeeeetttaaaooiinnsshhrrdlcumwfgypbvk" // approximates English letter frequency
	alphanumeric = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// corpus holds payloads of one size, each without its prefix and serial.
type corpus [][]byte

// newCorpus generates payloads of exactly size bytes. generateFields must end with an open string, which is padded to size.
func newCorpus(seed uint64, size int, generateFields func(random *rand.Rand, capacity int) []byte) corpus {
	random := rand.New(rand.NewPCG(seed, uint64(size)))
	capacity := size - serialEnd - len(`"}`)
	payloads := make(corpus, max(1, corpusBytes/size))
	for i := range payloads {
		fields := generateFields(random, capacity)
		payloads[i] = fmt.Appendf(fields, `%s"}`, generateString(random, alphanumeric, capacity-len(fields)))
	}
	return payloads
}

// newOrderCorpus returns order payloads with repeated field names and random values.
func (b *bench) newOrderCorpus(size int) corpus { return newCorpus(b.seed, size, generateOrderFields) }

func generateOrderFields(random *rand.Rand, capacity int) []byte {
	text := fmt.Appendf(nil, `,"order":"ord_%s","total":%d,"currency":"EUR","paid":true,"customer":{"id":"cus_%s","name":"%s","email":"%s@%s.example"},"items":[`,
		generateString(random, alphanumeric, 20), 100+random.IntN(100_000), generateString(random, alphanumeric, 14),
		generateWords(random, 2), generateWords(random, 1), generateWords(random, 1))
	const closing = `],"reference":"`
	for comma := ""; ; comma = "," {
		item := fmt.Sprintf(`%s{"id":"li_%s","sku":"%s","title":"%s","quantity":%d,"price":%d.%02d,"gift":%t}`,
			comma, generateString(random, alphanumeric, 16), generateString(random, alphanumeric[:36], 8), generateWords(random, 3+random.IntN(8)),
			1+random.IntN(9), random.IntN(500), random.IntN(100), random.IntN(4) == 0)
		if len(text)+len(item)+len(closing) > capacity {
			return append(text, closing...)
		}
		text = append(text, item...)
	}
}

// generateNoiseField makes the whole payload one random string.
func generateNoiseField(*rand.Rand, int) []byte { return []byte(`,"noise":"`) }

func generateWords(random *rand.Rand, count int) []byte {
	list := make([][]byte, count)
	for i := range list {
		list[i] = generateString(random, letters, 2+random.IntN(8))
	}
	return bytes.Join(list, []byte(" "))
}

func generateString(random *rand.Rand, alphabet string, length int) []byte {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

func (c corpus) getPayloadSize() int { return serialEnd + len(c[0]) }

func (c corpus) appendPayload(to []byte, serial int) []byte {
	to = strconv.AppendInt(append(to, serialPrefix...), int64(serialBase+serial), 10)
	return append(to, c[serial%len(c)]...)
}

// parseSerial extracts the serial from a body that contains a payload.
func parseSerial(body []byte) (serial int, ok bool) {
	at := bytes.Index(body, []byte(serialPrefix))
	if at < 0 || len(body) < at+serialEnd {
		return 0, false
	}
	serial, err := strconv.Atoi(string(body[at+len(serialPrefix) : at+serialEnd]))
	return serial - serialBase, err == nil && serial >= serialBase
}
