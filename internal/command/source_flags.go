package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/source/kafka"
	"github.com/recapito/recapito/internal/source/outbox"
	"github.com/recapito/recapito/internal/source/rabbitmq"
	"github.com/recapito/recapito/internal/source/sqs"
)

// sourceParsers maps the scheme of a --source URL to its parser.
var sourceParsers = map[string]func(rawURL string) (source.Source, error){
	"postgres":   outbox.Parse,
	"postgresql": outbox.Parse,
	"kafka":      kafka.Parse,
	"kafkas":     kafka.Parse,
	"amqp":       rabbitmq.Parse,
	"amqps":      rabbitmq.Parse,
	"sqs":        sqs.Parse,
}

// sourceFlags holds --source and --source-file. White space separates URLs, because a URL can contain commas.
type sourceFlags struct{ urls, files []string }

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.urls, "source", nil, "publish the events of the outbox or broker at this `URL`; repeatable")
	flags.StringArrayVar(&f.files, "source-file", nil, "read --source URLs from this `file`, one on each line; repeatable")
}

// resolve identifies a URL in an error by its position, because it may contain a password.
func (f *sourceFlags) resolve() (sources []source.Source, err error) {
	urls := strings.Fields(strings.Join(f.urls, " "))
	for _, path := range f.files {
		content, err := readTextFile(path)
		if err != nil {
			return nil, fmt.Errorf("--source-file: %w", err)
		}
		if content == "" {
			return nil, fmt.Errorf("--source-file %s is empty; expected one URL on each line", path)
		}
		urls = append(urls, strings.Fields(content)...)
	}
	for i, rawURL := range urls {
		parsed, err := parseSource(rawURL)
		if err != nil {
			return nil, fmt.Errorf("--source URL %d of %d: %w", i+1, len(urls), err)
		}
		if slices.ContainsFunc(sources, func(other source.Source) bool { return other.Name == parsed.Name }) {
			return nil, fmt.Errorf("--source %s is given twice; expected each source once", parsed.Name)
		}
		sources = append(sources, parsed)
	}
	return sources, nil
}

func parseSource(rawURL string) (source.Source, error) {
	scheme, _, hasScheme := strings.Cut(rawURL, "://")
	if parse := sourceParsers[scheme]; hasScheme && parse != nil {
		return parse(rawURL)
	}
	return source.Source{}, fmt.Errorf("expected a URL with the scheme %s", auth.FormatChoices(slices.Sorted(maps.Keys(sourceParsers))))
}
