//go:build postgres

package main

import "testing"

func TestPostgresOutboxSurvivesEachKill(t *testing.T) {
	t.Parallel()
	if r := runOutboxChaos(t, outboxConfig{seed: *testSeed, transactions: 2000, killOnly: true}); !r.isCorrect() || r.committed < 1700 {
		t.Error(r)
	}
}
