package archive

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

// eventGenerator makes delivered 1 KB orders, as 1,000 tenants that publish in turn would leave them in Redis.
type eventGenerator struct {
	random   *rand.Rand
	payloads [][]byte
	runCount int
}

const generatedTenantCount, generatedRunLength = 1000, 75

func newEventGenerator() *eventGenerator {
	g := &eventGenerator{random: rand.New(rand.NewPCG(1, 2)), payloads: make([][]byte, 4096)}
	const alphanumeric, letters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", "eeeeetttaaaooiinnsshhrrdlcumwfgypbvk      "
	for i := range g.payloads {
		text := fmt.Appendf(nil, `{"serial":%d,"order":"ord_%s","total":%d,"currency":"EUR","paid":true,"customer":{"id":"cus_%s","name":"%s","email":"%s.example"},"items":[`,
			1_000_000_000+i, g.generateText(alphanumeric, 20), g.random.IntN(100_000), g.generateText(alphanumeric, 14), g.generateText(letters, 12), g.generateText(letters, 12))
		for len(text) < 850 {
			text = fmt.Appendf(text, `{"id":"li_%s","sku":"%s","title":"%s","quantity":%d,"price":%d.%02d,"gift":%t},`, g.generateText(alphanumeric, 16),
				g.generateText(alphanumeric[:36], 8), g.generateText(letters, 20+g.random.IntN(44)), g.random.IntN(9), g.random.IntN(500), g.random.IntN(100), g.random.IntN(4) == 0)
		}
		text = append(text, `{}],"reference":"`...)
		g.payloads[i] = fmt.Appendf(text, `%s"}`, g.generateText(alphanumeric, max(1022-len(text), 0)))
	}
	return g
}

func (g *eventGenerator) generateText(alphabet string, length int) []byte {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[g.random.IntN(len(alphabet))]
	}
	return text
}

// generateRun returns the next events of the next tenant.
func (g *eventGenerator) generateRun() TenantEvents {
	index, round := g.runCount%generatedTenantCount, g.runCount/generatedTenantCount
	g.runCount++
	uid := uint32(index+1) * 2654435761
	tenant := TenantEvents{ID: NewTenantID(uid, 0), Name: fmt.Sprint("tenant-", index)}
	for i := range generatedRunLength {
		seq := int64(round*generatedRunLength + i + 1)
		acceptedAt := 1_800_000_000_000 + seq*150 + int64(index)*11
		id := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(acceptedAt)<<16|0x7000|g.random.Uint64N(4096)), g.random.Uint64())
		event := Event{ID: hex.EncodeToString(id), Type: "order.paid", AcceptedAt: acceptedAt}
		event.Seq, event.Payload = seq, g.payloads[(g.runCount*generatedRunLength+i)%len(g.payloads)]
		event.Record = fmt.Appendf(nil, "%s%s order.paid %08x %s healthy-0 http://127.0.0.1:4000/healthy %[1]s%[5]s", id[:6], id, uid, g.generateText("0123456789abcdef", 12), make([]byte, 40))
		event.Deliveries = []Delivery{{
			SubscriptionUID: fmt.Sprintf("%08x", uid), SubscriptionID: "healthy-0", Status: webhook.Delivered, StatusAt: acceptedAt, AttemptCount: 1, StatusCodes: []int{200},
		}}
		if i%10 == 0 {
			event.Tags = []string{fmt.Sprint("region:", i%3)}
		}
		tenant.Events = append(tenant.Events, event)
	}
	return tenant
}

// BenchmarkSave reports the time and the disk space for one event.
func BenchmarkSave(b *testing.B) {
	const runsPerBatch = 12
	a, err := Open(b.Context(), FormatSQLiteURL(filepath.Join(b.TempDir(), "archive.db")))
	if err != nil {
		b.Fatal(err)
	}
	defer a.Close()
	writer, err := a.NewWriter(b.Context(), 0, "token")
	generator, generation := newEventGenerator(), int64(0)
	for ; err == nil && b.Loop(); generation++ {
		batch := make([]TenantEvents, runsPerBatch)
		for i := range batch {
			batch[i] = generator.generateRun()
		}
		err = writer.Save(b.Context(), generation, batch)
	}
	if err != nil {
		b.Fatal(err)
	}
	eventCount := float64(generation * runsPerBatch * generatedRunLength)
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/eventCount, "ns/event")
	type table struct {
		name  string
		bytes float64
	}
	tables, err := queryRows(b.Context(), a.reader, func(t *table) []any { return []any{&t.name, &t.bytes} },
		"SELECT name, SUM(pgsize) FROM dbstat GROUP BY name HAVING COUNT(*) > 10 UNION ALL SELECT 'total', SUM(pgsize) FROM dbstat")
	if err != nil {
		b.Fatal(err)
	}
	for _, t := range tables {
		b.ReportMetric(t.bytes/eventCount, t.name+"-B/event")
	}
}
