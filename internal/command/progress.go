package command

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// progressLine displays a long-running command's progress on standard error, if that is a terminal.
type progressLine struct {
	width     int // 0 if there is no terminal
	updatedAt time.Time
}

func newProgressLine() *progressLine {
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	return &progressLine{width: width}
}

func (l *progressLine) update(text string) {
	if l.width > 0 && time.Since(l.updatedAt) > 100*time.Millisecond {
		fmt.Fprintf(os.Stderr, "\r%.*s\x1b[K", l.width-1, text)
		l.updatedAt = time.Now()
	}
}

func (l *progressLine) clear() {
	if !l.updatedAt.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		l.updatedAt = time.Time{}
	}
}

// finish replaces the line with the command's result, which is printed with or without a terminal.
func (l *progressLine) finish(text string) {
	l.clear()
	fmt.Fprintln(os.Stderr, text)
}
