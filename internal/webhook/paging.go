package webhook

import "time"

// Progress is the result of one batch of a bulk operation.
type Progress struct {
	Count   int
	Skipped int    // items whose subscription is disabled
	Next    string // cursor of the next batch; "" after the last
	// Until is set for the first batch of a dry run. As the operation's upper bound, it excludes items that arrive after the count.
	Until time.Time
	// TotalCount is the sum of Count over all batches with a ReplayRequest.OperationID, including those whose reply was
	// lost. It is 0 if this batch had no candidates.
	TotalCount int
}

// Paging selects one page of a list.
type Paging struct {
	Limit  int
	Cursor string
}

// Page is one page of a list. With a filter it may be short or empty even if Next is set.
type Page[T any] struct {
	Items []T
	Next  string // cursor of the next page; "" on the last
	// ScannedCount is the number of items that a text search examined for this page.
	ScannedCount int
	// UnmatchedEvents holds the events without deliveries that a text search of deliveries found for this page.
	UnmatchedEvents []Event
}
