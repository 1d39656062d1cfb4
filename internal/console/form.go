package console

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

// inputTimeLayout is the value format of a datetime-local input. All pages use UTC.
const inputTimeLayout = "2006-01-02T15:04"

// form holds the query of a GET or the body of a POST. Its parse methods only convert text to values
// and record the first failure in parseErr; the service validates the values. Error is the error to display.
// Input names equal the API's field names, so that Error.Field identifies the input.
type form struct {
	url.Values
	Error    *apperr.Error
	parseErr error
	labels   map[string]string // by input name; set while a page with an Error is rendered
}

func (c *requestContext) readForm(limit int64) error {
	c.Form.Values = c.r.URL.Query()
	if c.r.Method == http.MethodPost {
		c.r.Body = http.MaxBytesReader(c.w, c.r.Body, limit)
		err := c.r.ParseForm()
		if err == nil {
			err = c.r.ParseMultipartForm(limit)
		}
		if err == nil {
			err = copyUploads(c.r)
		}
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return apperr.New(apperr.TooLarge, "form_too_large", "the form is larger than %s; go back and shorten it", formatBytes(limit))
		}
		if err != nil && !errors.Is(err, http.ErrNotMultipart) {
			return apperr.New(apperr.Malformed, "unreadable", "the form could not be parsed; go back and submit it again")
		}
		c.Form.Values = c.r.PostForm
	}
	for _, values := range c.Form.Values {
		for i, value := range values {
			if !utf8.ValidString(value) {
				return apperr.New(apperr.Malformed, "unreadable", "the form contains text that is not UTF-8")
			}
			values[i] = strings.ReplaceAll(value, "\r\n", "\n") // browsers submit line breaks as CRLF
		}
	}
	return nil
}

// copyUploads sets the input NAME_file to the base64 of each uploaded file. A browser does not refill a file input,
// so a redisplayed form keeps the file in a hidden input of that name.
func copyUploads(r *http.Request) error {
	for name := range r.MultipartForm.File {
		file, _, err := r.FormFile(name)
		if err != nil {
			return err
		}
		contents, err := io.ReadAll(file)
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
		r.PostForm.Set(name+"_file", base64.StdEncoding.EncodeToString(contents))
	}
	return nil
}

// prefill sets the initial values, unless the form is being redisplayed with an error.
func (f *form) prefill(values url.Values) {
	if f.Error == nil {
		f.Values = values
	}
}

func (f *form) recordError(err error) {
	if f.parseErr == nil {
		f.parseErr = err
	}
}

func (f *form) getText(name string) string { return strings.TrimSpace(f.Get(name)) }

func (f *form) isSet(name string) bool { return f.Get(name) != "" }

// getList splits the named input at commas and white space.
func (f *form) getList(name string) []string {
	return strings.Fields(strings.ReplaceAll(f.Get(name), ",", " "))
}

// getCommaList splits the named input at commas only, so its items may contain spaces.
func (f *form) getCommaList(name string) (items []string) {
	for item := range strings.SplitSeq(f.Get(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// getLines returns the non-blank lines of the named input, trimmed.
func (f *form) getLines(name string) (lines []string) {
	for line := range strings.Lines(f.Get(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// parseInput parses the named input, or returns the zero value if it is blank. expected describes the format in the error.
func parseInput[T any](f *form, name, expected string, parse func(string) (T, error)) (value T) {
	if text := f.getText(name); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			f.recordError(apperr.InvalidField(name, "must be %s", expected))
		}
	}
	return value
}

func (f *form) parseInt(name string) int { return parseInput(f, name, "an integer", strconv.Atoi) }

func (f *form) parseDuration(name string) time.Duration {
	return parseInput(f, name, "a duration such as 500ms, 5s, 24h or 7d", webhook.ParseDuration)
}

func (f *form) parseTime(name string) time.Time {
	return parseInput(f, name, "a date and time such as 2027-01-02T18:00", func(text string) (time.Time, error) {
		if t, err := time.Parse(inputTimeLayout, text); err == nil {
			return t, nil
		}
		return time.Parse(time.RFC3339, text)
	})
}

// parseEventData parses the input named data as JSON.
func (f *form) parseEventData() (value strictjson.Raw) {
	const name = "data"
	if text := f.getText(name); text != "" {
		var err error
		if value, err = strictjson.ParseRaw([]byte(text)); err != nil {
			f.recordError(withField(name, err))
		}
	}
	return value
}

// withField returns a copy of an *apperr.Error with Field set to name. It returns other errors unchanged.
func withField(name string, err error) error {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok {
		return err
	}
	fieldErr := *appErr
	fieldErr.Field = name
	return &fieldErr
}
