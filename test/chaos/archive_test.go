//go:build postgres

package main

import "testing"

func TestEachFaultWithSQLiteAndPostgres(t *testing.T) {
	t.Parallel()
	for _, topology := range []string{"standalone+sqlite", "standalone+postgres"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			if r := runChaos(t, runConfig{topology: topology, seed: *testSeed, events: 1000, rate: 300}); !r.isCorrect() {
				t.Errorf("%+v", r)
			}
		})
	}
}
