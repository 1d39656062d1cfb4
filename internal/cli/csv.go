package cli

import (
	"cmp"
	"iter"
	"strings"

	"github.com/recapito/recapito/internal/safecsv"
)

// printCSV is printList for --csv.
func printCSV[T any](p *printer, l tableLayout[T], list iter.Seq2[T, error], limit uint) (shown uint, more bool, err error) {
	p.write(string(safecsv.FormatRecord(strings.Split(strings.ReplaceAll(strings.ToLower(l.header), " ", "_"), ","))))
	for item, err := range list {
		if err = cmp.Or(err, p.err); err != nil {
			return shown, false, err
		} else if limit > 0 && shown == limit {
			return shown, true, nil
		}
		shown++
		p.write(escapeBlock(string(safecsv.FormatRecord(l.row(item)))))
	}
	return shown, false, nil
}
