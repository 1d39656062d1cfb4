package cli

import (
	"cmp"
	"context"
	"iter"
	"os"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const defaultLimit = 30

// A tableLayout maps values of T to table rows. Put free text in the last column, which is truncated to the terminal's width.
type tableLayout[T any] struct {
	header string // comma-separated column names
	row    func(T) []any
}

// print shows an aligned table on a terminal, and otherwise rows of tab-separated values without a header.
func (l tableLayout[T]) print(p *printer, items ...T) {
	rows := [][]string{strings.Split(l.header, ",")}
	for _, item := range items {
		var cells []string
		for _, value := range l.row(item) {
			cells = append(cells, p.formatCell(value))
		}
		rows = append(rows, cells)
	}
	if p.terminal {
		p.write(renderTable(rows))
		return
	}
	for _, cells := range rows[1:] {
		p.write(strings.Join(cells, "\t") + "\n")
	}
}

// printSection prints items under a heading, unless items is empty.
func (l tableLayout[T]) printSection(p *printer, title string, items []T) {
	if len(items) > 0 {
		p.printHeading(title)
		l.print(p, items...)
	}
}

func renderTable(rows [][]string) string {
	const padding = "  "
	last := len(rows[0]) - 1
	availableWidth := getTerminalWidth()
	for column := range last {
		columnWidth := 0
		for _, cells := range rows {
			columnWidth = max(columnWidth, text.StringWidthWithoutEscSequences(cells[column]))
		}
		availableWidth -= columnWidth + len(padding)
	}

	writer := table.NewWriter()
	writer.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: padding}})
	writer.SuppressTrailingSpaces()
	for i, cells := range rows {
		cells[last] = truncate(cells[last], availableWidth)
		row := make(table.Row, len(cells))
		for column, cell := range cells {
			if row[column] = cell; i == 0 {
				row[column] = text.Faint.Sprint(cell)
			}
		}
		writer.AppendRow(row)
	}
	return writer.Render() + "\n"
}

func getTerminalWidth() int {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return width
}

// truncate shortens escaped text to width, but never below minWidth: a wrapped line is more useful than a few characters.
func truncate(escaped string, availableWidth int) string {
	const minWidth = 48
	return text.Snip(escaped, max(availableWidth, minWidth), "…")
}

// newListCommand returns the list subcommand of a group. The caller adds the filter flags.
func newListCommand[T any](plural, example string, l tableLayout[T], list func(context.Context, *session) iter.Seq2[T, error]) *cobra.Command {
	var limit uint
	var asCSV bool
	cmd := newCommand("list", "List "+plural, example, func(ctx context.Context, s *session, _ []string) error {
		printItems := printList[T]
		if asCSV && s.json {
			return usageErrorf(s.cmd, "--csv cannot be combined with --json")
		} else if asCSV {
			printItems = printCSV[T]
		}
		shown, more, err := printItems(s.printer, l, list(ctx, s), limit)
		switch {
		case err != nil:
			return err
		case more:
			s.logf("Showing the first %d; --limit 0 shows all.", limit)
		case shown == 0 && !s.json:
			s.logf("Found no %s%s.", plural, s.formatScope())
		}
		return s.err
	})
	cmd.Flags().UintVarP(&limit, "limit", "L", defaultLimit, "show at most this `number`; 0 shows all")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV with a header row")
	return withAliases(cmd, "ls")
}

// printList streams items, except on a terminal, where it buffers them to compute column widths.
// After an error the JSON array is left unclosed, so that a script cannot mistake a partial list for a complete one.
func printList[T any](p *printer, l tableLayout[T], list iter.Seq2[T, error], limit uint) (shown uint, more bool, err error) {
	var buffered []T
	separator := "[\n  "
	for item, err := range list {
		if err = cmp.Or(err, p.err); err != nil {
			return shown, false, err
		}
		if more = limit > 0 && shown == limit; more {
			break
		}
		shown++
		switch {
		case p.json:
			p.write(separator + p.encodeJSON(item, ""))
			separator = ",\n  "
		case p.terminal:
			buffered = append(buffered, item)
		default:
			l.print(p, item)
		}
	}
	switch {
	case p.json && shown == 0:
		p.write("[]\n")
	case p.json:
		p.write("\n]\n")
	case len(buffered) > 0:
		l.print(p, buffered...)
	}
	return shown, more, nil
}
