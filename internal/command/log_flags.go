package command

import (
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// logFlags configure the level and format of the log on standard error.
type logFlags struct{ level, format string }

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "minimum `level` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "", "`format` of the log: console or json (default console on a terminal, else json)")
}

func (f *logFlags) newLogger() (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(f.level)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return zerolog.Nop(), fmt.Errorf("--log-level is %q; use debug, info, warn or error", f.level)
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	logger := zerolog.New(os.Stderr).Level(level).With().Timestamp().Logger()
	switch onTerminal := term.IsTerminal(int(os.Stderr.Fd())); {
	case f.format == "console" || f.format == "" && onTerminal:
		return logger.Output(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: !onTerminal}), nil
	case f.format == "json" || f.format == "":
		return logger, nil
	default:
		return zerolog.Nop(), fmt.Errorf("--log-format is %q; use console or json", f.format)
	}
}
