package command

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/textfile"
	"github.com/recapito/recapito/internal/webhook"
)

// byteSize is a pflag.Value for a size such as 512MiB.
type byteSize int64

func (*byteSize) Type() string { return "size" }

func (s *byteSize) String() string {
	if *s == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s)))
}

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	// The parser drops commas, so it would read 1,5GiB as 15GiB.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("expected a size such as 256KiB, 512MiB or 1.5GiB")
	}
	*s = byteSize(size)
	return nil
}

// durationValue is a pflag.Value for a non-negative duration in the API's format.
type durationValue time.Duration

func (*durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return "0"
	}
	return webhook.Duration(*d).String()
}

func (d *durationValue) Set(text string) error {
	if strings.HasPrefix(text, "-") {
		return errors.New("the duration cannot be negative")
	}
	return (*webhook.Duration)(d).UnmarshalText([]byte(text))
}

// keyFlags is a pair of flags: --NAME sets a key and --NAME-file reads it from a file.
type keyFlags struct{ name, text, file string }

func (k *keyFlags) register(flags *pflag.FlagSet, name, usage string) {
	k.name = name
	flags.StringVar(&k.text, name, "", usage)
	flags.StringVar(&k.file, name+"-file", "", "read --"+name+" from this `file`")
}

func (k *keyFlags) isSet() bool { return k.text != "" || k.file != "" }

func (k *keyFlags) read() (string, error) {
	if k.file == "" {
		return strings.TrimSpace(k.text), nil
	}
	if k.text != "" {
		return "", fmt.Errorf("--%s and --%[1]s-file are both set, by flag or environment variable; set only one", k.name)
	}
	content, err := readTextFile(k.file)
	if err != nil {
		return "", fmt.Errorf("%w; set the value with --%s or --%[2]s-file", err, k.name)
	}
	return content, nil
}

// readNonBlank is read for an optional flag, which a blank file must not turn off.
func (k *keyFlags) readNonBlank() (string, error) {
	text, err := k.read()
	if err == nil && text == "" && k.isSet() {
		return "", fmt.Errorf("--%s or --%[1]s-file is blank; expected a value, or neither flag", k.name)
	}
	return text, err
}

// readTextFile returns a file's text without surrounding white space. A byte order mark selects the encoding.
func readTextFile(path string) (string, error) {
	content, err := textfile.Read(path)
	return strings.TrimSpace(string(content)), err
}
