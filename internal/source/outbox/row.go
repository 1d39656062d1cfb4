package outbox

import (
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/recapito/recapito/internal/source"
)

// row is one row of the outbox.
type row struct {
	queue, uid, tenant string
	seq                int64
	body               []byte
	// followsDeferred is true if the tenant has deferred rows, which must be published first.
	followsDeferred bool
}

func scanRow(result pgx.Rows) (r row, err error) {
	var envelope, data pgtype.DriverBytes
	if err := result.Scan(&r.queue, &r.seq, &r.uid, &r.tenant, &envelope, &data, &r.followsDeferred); err != nil {
		return r, err
	}
	r.body = slices.Concat(envelope[:len(envelope)-len("}")], []byte(`,"data":`), data, []byte("}"))
	return r, nil
}

func countRowsInQueue(rows []row, queue string) (count int) {
	for _, r := range rows {
		if r.queue == queue {
			count++
		}
	}
	return count
}

// change deletes rows from a queue, or moves them to another.
type change struct {
	from, to   string
	isDeletion bool
}

// groupChanges returns the ascending seqs that each change applies to. outcomes has an element for each of the
// rows whose followsDeferred is false.
func groupChanges(rows []row, outcomes []source.Outcome) map[change][]int64 {
	seqsByChange := map[change][]int64{}
	for _, r := range rows {
		outcome := source.Deferred
		if !r.followsDeferred {
			outcome, outcomes = outcomes[0], outcomes[1:]
		}
		next := change{from: r.queue, to: r.queue}
		switch outcome {
		case source.Done:
			next.isDeletion = true
		case source.Deferred:
			next.to = r.tenant
		case source.Unretained:
			next.to = invalidQueue
		case source.Failed:
		}
		if next.isDeletion || next.to != next.from {
			seqsByChange[next] = append(seqsByChange[next], r.seq)
		}
	}
	return seqsByChange
}
