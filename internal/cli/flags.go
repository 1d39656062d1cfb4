package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recapito/recapito/internal/webhook"
)

// parsedFlag is a pflag.Value that delegates to a parse function.
type parsedFlag struct {
	kind, text string
	parse      func(string) error
}

func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Type() string   { return f.kind }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(strings.TrimSpace(text))
}

// addChoiceFlag adds a flag whose value must be one of choices.
func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	series := english.WordSeries(names, "or")
	cmd.Flags().Var(&parsedFlag{kind: "string", text: string(*value), parse: func(text string) error {
		if *value = T(text); !slices.Contains(choices, *value) {
			return errors.New("expected " + series)
		}
		return nil
	}}, name, usage+": "+series)
	registerFlagCompletion(cmd, name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// addSubscriptionFlag adds --subscription, with completion of subscription ids.
func addSubscriptionFlag(cmd *cobra.Command, id *string, usage string) {
	addNonEmptyFlag(cmd, id, "subscription", usage)
	registerFlagCompletion(cmd, "subscription", completeSubscriptions)
}

// addTypeFlag adds --type, with completion of event types.
func addTypeFlag(cmd *cobra.Command, eventType *string, usage string) {
	addNonEmptyFlag(cmd, eventType, "type", usage)
	registerFlagCompletion(cmd, "type", completeEventTypes)
}

// addNonEmptyFlag adds an optional flag that rejects an empty value, so that an unset shell variable cannot widen a purge.
func addNonEmptyFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "string", parse: func(text string) error {
		if *value = text; text == "" {
			return errors.New("the value must not be empty")
		}
		return nil
	}}, name, usage)
}

// The sign with which a duration such as 2h is added to the current time.
const (
	intoPast   = -1
	intoFuture = +1
)

// addTimeFlag adds a flag that accepts a timestamp, a date, or a duration relative to now.
func addTimeFlag(cmd *cobra.Command, value *time.Time, name string, direction int64, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "time", parse: func(text string) (err error) {
		*value, err = parseTime(text, time.Now(), direction)
		return err
	}}, name, usage)
}

func addTimeRangeFlags(cmd *cobra.Command, since, until *time.Time, subject string) {
	addTimeFlag(cmd, since, "since", intoPast, "only "+subject+" since this time: a duration such as 2h or 7d, a date, or an RFC 3339 timestamp")
	addTimeFlag(cmd, until, "until", intoPast, "only "+subject+" until this time")
}

// parseTime interprets a timestamp without an offset in now's time zone, as tables print it.
func parseTime(text string, now time.Time, direction int64) (time.Time, error) {
	if duration, err := parseDuration(text); err == nil {
		return now.Add(time.Duration(direction * int64(duration))), nil
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, now.Location()); err == nil && !parsed.IsZero() {
			return parsed, nil
		}
	}
	return time.Time{}, errors.New("expected a duration such as 90m or 7d, a date such as 2027-01-02, or a timestamp such as 2027-01-02T18:00:00Z")
}

// addDurationFlag adds a flag that accepts a non-negative duration, such as 90m or 7d.
func addDurationFlag(cmd *cobra.Command, value *time.Duration, name, initial, usage string) {
	flag := &parsedFlag{kind: "duration", parse: func(text string) (err error) {
		*value, err = parseDuration(text)
		return err
	}}
	cobra.CheckErr(flag.Set(initial))
	cmd.Flags().Var(flag, name, usage)
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := webhook.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%.40q is not a duration such as 30s, 2h or 7d", text)
	}
	return duration, nil
}
