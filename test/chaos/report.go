package main

import "time"

// report is the outcome of a run. accepted and missingFromHistory count events; the other counts are of deliveries.
type report struct {
	topology                         string
	faults, accepted, deliveries     int
	lost, altered, stuck, outOfOrder int
	missingFromHistory               int // checked only with an archive
	wrongUsage                       int // tenants
	attemptTolerance                 int // by which duplicates widen the expected attempts of unbatched subscriptions
	duplicates, redriven             int
	maxRecovery, elapsed             time.Duration
}

func (r report) isCorrect() bool {
	return r.lost+r.altered+r.stuck+r.outOfOrder+r.missingFromHistory+r.wrongUsage == 0
}

func sumReports(reports []report) report {
	total := report{topology: "all"}
	for _, r := range reports {
		total.faults += r.faults
		total.accepted += r.accepted
		total.deliveries += r.deliveries
		total.lost += r.lost
		total.altered += r.altered
		total.stuck += r.stuck
		total.outOfOrder += r.outOfOrder
		total.missingFromHistory += r.missingFromHistory
		total.wrongUsage += r.wrongUsage
		total.attemptTolerance += r.attemptTolerance
		total.duplicates += r.duplicates
		total.redriven += r.redriven
		total.elapsed += r.elapsed
		total.maxRecovery = max(total.maxRecovery, r.maxRecovery)
	}
	return total
}
