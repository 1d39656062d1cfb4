package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// startProgress shows a progress bar until stopProgress, if stderr is a terminal. A total of -1 means unknown.
func (p *printer) startProgress(total int64, description string) {
	if total == 0 || !isTerminal(os.Stderr) {
		return
	}
	p.bar = progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(description),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetWidth(30))
}

// updateProgress updates the progress bar, and ignores rendering errors.
func (p *printer) updateProgress(done int64, description string) {
	if p.bar != nil {
		p.bar.Describe(description)
		_ = p.bar.Set64(done)
	}
}

func (p *printer) stopProgress() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
