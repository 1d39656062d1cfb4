package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
)

// Every POST form has a random token. The same token, path and inputs are one submission: its handler runs once, and
// a repeat, such as a double click, gets the recorded redirect.
const (
	tokenInput      = "form_token"
	resultParameter = "result"
)

// outcome is what is recorded for a submission.
type outcome struct {
	Location string         `json:"location"`
	Result   jsontext.Value `json:"result,omitzero"` // data for the page at Location
	// Resumable means that a repeat runs the handler again, which continues from Result.
	Resumable bool   `json:"resumable,omitzero"`
	TokenSeed string `json:"token_seed,omitzero"` // see reserveToken
}

// withSubmitOnce returns routes with each POST handler wrapped in submitOnce.
func withSubmitOnce(routes []route) []route {
	routes = slices.Clone(routes)
	for i, route := range routes {
		if route.method == http.MethodPost {
			routes[i].handler = func(c *requestContext) error { return c.submitOnce(route.handler) }
		}
	}
	return routes
}

// submitOnce runs handler unless the submission has an outcome. A submission that fails has none, so it can be retried.
func (c *requestContext) submitOnce(handler handlerFunc) error {
	if !c.Form.isSet(tokenInput) {
		c.Form.Set(tokenInput, rand.Text())
	}
	c.submissionID = c.computeSubmissionID()
	lock, err := c.Service.LockSubmission(c.ctx, service.Submission{Session: c.session, ID: c.submissionID})
	if err != nil {
		return err
	}
	var current outcome
	if err = decodeRecorded(lock.Previous, &current); err == nil && (current.Location == "" || current.Resumable) {
		// The second click of a double click aborts the first request, which must still finish.
		c.ctx, c.outcome, current.Location = context.WithoutCancel(c.ctx), &current, ""
		defer func() { c.ctx = c.r.Context() }()
		err = runAndRecord(c, handler, lock)
	} else {
		_ = lock.Finish(c.ctx, nil) // the lock also expires
	}
	c.outcome = nil
	if err != nil || current.Location == "" {
		return err
	}
	return c.redirect(current.Location, "")
}

// runAndRecord finishes the lock even if handler panics, because it is renewed until then.
func runAndRecord(c *requestContext, handler handlerFunc, lock *service.SubmissionLock) (err error) {
	defer func() {
		var encoded []byte
		if c.outcome.Location != "" || c.outcome.Result != nil {
			encoded = c.outcome.encode()
		}
		finishErr := lock.Finish(c.ctx, encoded)
		if finishErr == nil {
			return
		}
		c.Logger.Warn().Err(finishErr).Msg("failed to record the outcome of a form submission")
		// The page at Location would lack the result. These handlers are idempotent, so a retry recovers it.
		if c.outcome.Location != "" && (c.outcome.Resumable || c.outcome.TokenSeed != "") {
			err = cmp.Or(err, finishErr)
		}
	}()
	c.submissionLock = lock
	return handler(c)
}

func (o *outcome) encode() []byte {
	encoded, _ := json.Marshal(o) // cannot fail: Location is an escaped URL and Result is valid JSON
	return encoded
}

// reserveToken returns a context in which every repeat of the submission creates the same API key or portal link.
// The seed is recorded first, because a write that times out can still take effect.
func (c *requestContext) reserveToken() (context.Context, error) {
	c.outcome.TokenSeed = cmp.Or(c.outcome.TokenSeed, rand.Text())
	return auth.WithTokenSeed(c.ctx, c.outcome.TokenSeed), c.submissionLock.Checkpoint(c.ctx, c.outcome.encode())
}

func (c *requestContext) computeSubmissionID() string {
	digest := sha256.Sum256([]byte(buildURL(c.r.URL.Path, c.Form.Values)))
	return hex.EncodeToString(digest[:16])
}

// decodeRecorded leaves target unchanged if nothing was recorded.
func decodeRecorded(recorded []byte, target any) error {
	if recorded == nil {
		return nil
	}
	if err := json.Unmarshal(recorded, target); err != nil {
		return fmt.Errorf("decode the outcome of a form submission: %w", err)
	}
	return nil
}

func (c *requestContext) setResult(result any) (err error) {
	if c.outcome.Result, err = json.Marshal(result, jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("encode the result of a form submission: %w", err)
	}
	return nil
}

// redirectWithResult redirects to a page that shows result, which its handler gets from loadResult.
func (c *requestContext) redirectWithResult(path string, result any) error {
	return c.redirectOnSuccess(c.setResult(result), buildURL(path, url.Values{resultParameter: {c.submissionID}}), "")
}

// loadResult returns the result of this session's submission with the given id, or nil if there is none.
func loadResult[T any](c *requestContext, id string) (result *T, err error) {
	if id == "" {
		return result, nil
	}
	var found outcome
	recorded, err := c.Service.GetSubmissionOutcome(c.ctx, service.Submission{Session: c.session, ID: id})
	if err = cmp.Or(err, decodeRecorded(recorded, &found)); err == nil {
		err = decodeRecorded(found.Result, &result)
	}
	return result, err
}

// Templates escape "<" in all text and attributes, so only their own tags match.
var postFormTag = regexp.MustCompile(`<form [^>]*method="post"[^>]*>`)

// addFormTokens adds the token to every POST form, so that no template can omit it.
func (c *requestContext) addFormTokens(html []byte) []byte {
	token := cmp.Or(c.formToken, rand.Text())
	input := `<input type="hidden" name="` + tokenInput + `" value="` + template.HTMLEscapeString(token) + `">`
	return postFormTag.ReplaceAllFunc(html, func(tag []byte) []byte { return slices.Concat(tag, []byte(input)) })
}

// keepFormToken gives the response's forms the request's token, so that submitting one again is a repeat.
func (c *requestContext) keepFormToken() { c.formToken = c.Form.Get(tokenInput) }

// getInputsForRetry returns the inputs of a failed submission, with which the error page offers to repeat it.
func (c *requestContext) getInputsForRetry() url.Values {
	if c.r.Method != http.MethodPost || c.session.Token == "" {
		return nil
	}
	if c.Form.Values == nil && c.readSessionForm() != nil {
		return nil
	}
	c.keepFormToken()
	inputs := maps.Clone(c.Form.Values)
	inputs.Del(tokenInput)
	return inputs
}
