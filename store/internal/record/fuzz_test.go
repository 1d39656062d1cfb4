package record

import (
	"reflect"
	"slices"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

// The decoders read only what Redis or a checksummed block holds, so these tests check round trips.

func FuzzEvent(f *testing.F) {
	f.Add("0123456789abcdef0123456789abcdef", "2027-01-02T18:00:00.123Z", "tag", []byte("{}"), uint32(0))
	f.Add("0123456789ABCDEF0123456789abcdef", "1970-01-01T00:00:00.000000001Z", "", make([]byte, 600), uint32(1))
	f.Add("a", "9999-12-31T23:59:59+01:00", "é", []byte("1"), uint32(1))
	f.Fuzz(func(t *testing.T, id, timestamp, text string, data []byte, deliverAt uint32) {
		if webhook.CheckName("id", id) != nil || len(timestamp) > 255 || len(text) > 255 || len(data) == 0 {
			return
		}
		expected := webhook.Publication{IdempotencyKey: text, HasCallerID: deliverAt%2 == 0, Event: webhook.Event{
			ID: id, Type: text, Timestamp: timestamp, OrderingKey: text, TraceParent: text, Data: data,
			Tags: slices.Repeat([]string{text}, 1+len(text)%3), DeliverAt: FromMillis(int64(deliverAt) * 1000),
		}}
		encoded := EncodeEvent(&expected)
		c := newEncodingCodec(0)
		(&storedEvent{metadata: encoded.Metadata}).fields(&c)
		got := DecodeEvent(string(c.encoder))
		if err := got.SetPayload(string(encoded.Payload)); err != nil || !reflect.DeepEqual(got.Publication, expected) {
			t.Errorf("got %+v and the error %v, expected %+v", got.Publication, err, expected)
		}
		record := IdempotencyRecord{FromMillis(1000), "hash", 1, timestamp, id}
		if got := DecodeIdempotencyRecord(string(record.Encode())); got != record {
			t.Errorf("got %+v, expected %+v", got, record)
		}
	})
}

func FuzzDelivery(f *testing.F) {
	f.Add("https://a.example/x", "https://a.example/y", "timeout", "time", uint16(503), int64(15000))
	f.Add("", "http://a", "", "é", uint16(0), int64(-1))
	f.Fuzz(func(t *testing.T, firstURL, secondURL, firstText, secondText string, number uint16, durationMS int64) {
		if len(firstURL+secondURL+firstText+secondText) > urlBytesKept {
			return
		}
		attempts := []webhook.Attempt{
			{Number: 1, StartedAt: FromMillis(int64(number)), DurationMS: durationMS, URL: firstURL, Error: firstText, Response: secondText},
			{Number: int(number), StatusCode: int(number), URL: secondURL, Error: secondText, Response: firstText},
		}
		expected := Delivery{
			Status: webhook.Pending, SplitLevel: int(number % 256), AttemptCount: int(number), At: FromMillis(int64(number)),
			OrderingEntry: firstText, LastError: secondText, History: string(AppendHistory(nil, attempts)),
		}
		archived := ArchivedEvent{Event: firstText, IDEntry: secondText, Deliveries: []string{"", string(expected.Encode())}}
		restored := DecodeArchivedEvent(archived.Encode())
		if !reflect.DeepEqual(restored, archived) {
			t.Fatalf("got %+v, expected %+v", restored, archived)
		}
		if got := DecodeDelivery(restored.Deliveries[1]); got != expected || !slices.Equal(DecodeHistory(got.History), attempts) {
			t.Errorf("got %+v, expected %+v with the attempts %+v", got, expected, attempts)
		}
	})
}
