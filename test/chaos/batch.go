package main

import (
	"encoding/json"
	"fmt"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// isBatched reports whether the tenant's subscriptions deliver in batches.
func isBatched(tenant int) bool { return tenant%4 == 3 }

// getBatchSetting returns the batch setting of the tenant's subscriptions. Each of its limits ends some batches.
func getBatchSetting(tenant int) any {
	if !isBatched(tenant) {
		return nil
	}
	return testbed.Object{"max_events": 20, "max_wait": "100ms", "max_bytes": 8000}
}

// validateBatch checks the id and each event of a batch. It returns the first event, and the indexes of the others.
func (ep endpoint) validateBatch(requestID string, body []byte) (first event, laterIndexes []int, err error) {
	var elements []json.RawMessage
	if err := json.Unmarshal(body, &elements); err != nil {
		return first, nil, fmt.Errorf("parse batch %s: %w", requestID, err)
	}
	var ids []string
	for i, element := range elements {
		var envelope struct{ ID string }
		if err := json.Unmarshal(element, &envelope); err != nil {
			return first, nil, fmt.Errorf("parse element %d of batch %s: %w", i, requestID, err)
		}
		e, err := ep.validateEvent(envelope.ID, element)
		if err != nil {
			return first, nil, err
		}
		if ids = append(ids, envelope.ID); i == 0 {
			first = e
		} else {
			laterIndexes = append(laterIndexes, e.index)
		}
	}
	if expected := signer.BatchID(ids); requestID != expected {
		return first, nil, fmt.Errorf("a batch has the id %s; expected %s", requestID, expected)
	}
	return first, laterIndexes, nil
}
