package backup

import (
	"bytes"
	"reflect"
	"testing"
	"unicode/utf8"
)

func readRecords(file []byte) (records []Record, err error) {
	err = Read(bytes.NewReader(file), func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func writeRecords(t testing.TB, records []Record) []byte {
	var file bytes.Buffer
	writer, err := NewWriter(&file, true)
	for i := 0; err == nil && i < len(records); i++ {
		err = writer.Write(records[i])
	}
	if err != nil || writer.Close() != nil {
		t.Fatalf("write %+v: %v", records, err)
	}
	return file.Bytes()
}

// FuzzRoundTrip checks that text keeps its bytes, and that a file which is truncated at any offset is rejected.
func FuzzRoundTrip(f *testing.F) {
	f.Add("{\"a\": \"\\ud83d<é>\u2028\"}\r\n", []byte{0, 0xff}, uint16(150))
	f.Fuzz(func(t *testing.T, text string, ciphertext []byte, length uint16) {
		if !utf8.ValidString(text) {
			return
		}
		records := []Record{
			{Document: &Document{Collection: "c", ID: text, Body: text}},
			{Subscription: &Subscription{Encrypted: append(ciphertext, 0)}},
			{Event: &Event{Text: text, Deliveries: []Delivery{{LastError: text}}}},
		}
		file := writeRecords(t, records)
		if got, err := readRecords(file); err != nil || !reflect.DeepEqual(got, records) {
			t.Fatalf("%s was read as %+v with the error %v", file, got, err)
		}
		truncated := file[:int(length)%(len(file)-len("\n"))]
		if _, err := readRecords(truncated); err == nil {
			t.Fatalf("accepted the truncated file %s", truncated)
		}
	})
}

// FuzzRead checks that each record of an accepted file has one field, as an import ignores any other, and can be exported again.
func FuzzRead(f *testing.F) {
	const header, trailer = `{"recapito_export":{"format":2}}` + "\n", "\n" + `{"end":{"lines":2}}`
	f.Add([]byte(header + `{"event":{"id":"a","accepted_at":"2027-01-02T18:00:00Z","deliveries":[{"attempts":[{}]}]}}` + trailer))
	f.Add([]byte(header + `{"document":{"id":"a"},"tombstone":{}}` + trailer))
	f.Fuzz(func(t *testing.T, file []byte) {
		records, err := readRecords(file)
		if err != nil {
			return
		}
		for _, r := range records {
			fieldCount := 0
			for _, field := range reflect.ValueOf(r).Fields() {
				if !field.IsZero() {
					fieldCount++
				}
			}
			if fieldCount != 1 {
				t.Fatalf("accepted a record with %d fields: %s", fieldCount, file)
			}
		}
		if again, err := readRecords(writeRecords(t, records)); err != nil || len(again) != len(records) {
			t.Fatalf("%d records were read back as %d, with the error %v", len(records), len(again), err)
		}
	})
}
