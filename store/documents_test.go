package store

import "testing"

func TestConcurrentDocumentUpdatesAreNotLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// Each update is interleaved with another write once: the first while there is no document, the second when there is one.
	for _, expected := range []string{"ba", "baba"} {
		interleaved := false
		f.expectNoError(f.UpdateDocument(t.Context(), "lists", "one", func(d *Document) error {
			if !interleaved {
				interleaved = true
				f.expectNoError(f.PutDocument(t.Context(), Document{Collection: "lists", ID: "one", Body: []byte(string(d.Body) + "b")}))
			}
			d.Body = append(d.Body, 'a')
			return nil
		}))
		expectEqual(t, "the body", string(must(f.GetDocument(t.Context(), "lists", "one")).Body), expected)
	}
}
