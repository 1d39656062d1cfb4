package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/recapito/recapito/signer"
)

func TestPercentile(t *testing.T) {
	t.Parallel()
	var descending []int
	for i := 200; i > 0; i-- {
		descending = append(descending, i)
	}
	for _, c := range []struct {
		values      []int
		p, expected int
	}{
		{descending, 0, 1}, {descending, 50, 100}, {descending, 99, 198}, {descending, 100, 200},
		{[]int{7}, 99, 7}, {[]int{9, 1, 5}, 50, 5}, {[]int{9, 1, 5}, 99, 9},
	} {
		if got := percentile(c.values, c.p); got != c.expected {
			t.Errorf("percentile %d of %d values is %d, expected %d", c.p, len(c.values), got, c.expected)
		}
	}
}

func TestReportCountsMissedTargets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		target target
		met    []bool // for the values 1, 2 and 3
	}{
		{atLeast(2), []bool{false, true, true}}, {atMost(2), []bool{true, true, false}},
		{lessThan(2), []bool{true, false, false}}, {target{}, []bool{true, true, true}},
	} {
		for i, met := range c.met {
			r := report{rows: []row{{value: float64(i + 1), format: formatRatio, target: c.target}}}
			if (r.countMissed() == 0) != met || strings.Contains(r.rows[0].String(), "**no**") == met {
				t.Errorf("%v has %d missed targets; expected met to be %t", r.rows[0], r.countMissed(), met)
			}
		}
	}
}

// Under gzip, real JSON such as package manifests compresses to about 0.54 of its size at 1 KB, and 0.38 at tens of KB.
func TestPayloadsCompressNoBetterThanRealJSON(t *testing.T) {
	t.Parallel()
	for size, minRatio := range map[int]float64{kb: 0.55, 20 * kb: 0.4} {
		payloads := newCorpus(1, size, generateOrderFields)
		for serial := range 20 {
			payload := payloads.appendPayload(nil, serial)
			if found, _ := parseSerial(payload); len(payload) != size || !json.Valid(payload) || found != serial {
				t.Fatalf("expected JSON of %d bytes with serial %d, got %d bytes: %s", size, serial, len(payload), payload)
			}
			var compressed bytes.Buffer
			w := gzip.NewWriter(&compressed)
			if _, err := w.Write(payload); errors.Join(err, w.Close()) != nil {
				t.Fatal(err)
			}
			if share := float64(compressed.Len()) / float64(size); share < minRatio {
				t.Fatalf("%d bytes compress to %.2f of their size; expected at least %.2f", size, share, minRatio)
			}
		}
	}
}

func TestNoiseIsDeterministicAndIncompressible(t *testing.T) {
	t.Parallel()
	first := func(seed uint64) []byte { return newCorpus(seed, kb, generateNoiseField).appendPayload(nil, 0) }
	payload := first(1)
	if !bytes.Equal(payload, first(1)) || bytes.Equal(payload, first(2)) {
		t.Error("payloads must be the same for a seed, and differ between seeds")
	}
	if compressed := s2.EncodeBest(nil, payload); len(compressed) < len(payload) {
		t.Errorf("%d bytes compress to %d", len(payload), len(compressed))
	}
}

func TestTrackedLoad(t *testing.T) {
	t.Parallel()
	const first = 10
	payloads := corpus{[]byte(`,"total":5}`)}
	type delivery struct {
		serial, endpoint int
		secret, total    string
	}
	newValid := func(serial, endpoint int) delivery { return delivery{serial, endpoint, secret, "5"} }
	allButOne := []delivery{newValid(first, 1), newValid(first+1, 0), newValid(first+1, 1)}

	for name, c := range map[string]struct {
		last     delivery
		expected string
	}{
		"complete":         {newValid(first, 0), "<nil>"},
		"a duplicate":      {newValid(first, 1), "1 of 4 deliveries were lost"},
		"an earlier load":  {newValid(first-1, 0), "1 of 4 deliveries were lost"},
		"an unknown event": {newValid(first+2, 0), "never published"},
		"a wrong secret":   {delivery{first, 0, "another", "5"}, "signature does not match"},
		"altered bytes":    {delivery{first, 0, secret, "5.0"}, "altered"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newTrackedLoad(load{events: 2, payloads: payloads, firstSerial: first}, 2, []signer.Scheme{signer.Timestamped})
			for _, a := range append(slices.Clone(allButOne), c.last) {
				body := fmt.Appendf(nil, `{"data":{"serial":%d,"total":%s}}`, serialBase+a.serial, a.total)
				signature := signer.Sign(signer.Timestamped, signer.Message{Timestamp: time.Now(), Body: body}, []byte(a.secret))
				l.classifyDelivery(a.endpoint, http.Header{"X-Webhook-Signature": {signature}}, body).Record()
			}
			if _, err := l.waitForEvents(2, 0); !strings.Contains(fmt.Sprint(err), c.expected) {
				t.Errorf("got %v, expected %s", err, c.expected)
			}
		})
	}
}
