package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// maxBatchDuration is how long one request runs batches of a bulk job before it reports progress.
const maxBatchDuration = 40 * time.Millisecond

var errProgressExpired = apperr.New(apperr.Gone, "progress_expired",
	"the progress of this operation is no longer stored, so it was not continued; go back and count again")

// bulkJob is an operation on many deliveries. GET counts them (a dry run); POST, after confirmation, applies it.
// Both can take many requests, which any node can serve. A count passes its progress on in hidden inputs.
// A run is one resumable submission, so neither a double click nor a reload repeats a batch or loses its count.
type bulkJob struct {
	bulkJobText
	// filterNames names the inputs of the form that starts the job, and showForm renders that form's page.
	filterNames []string
	showForm    handlerFunc
	// prepare parses the form. It returns the job's batchFunc and the path of showForm.
	prepare func(c *requestContext) (batchFunc, string)
}

type bulkJobText struct {
	Verb, ProgressVerb, PastVerb, Noun string
	ConfirmationText                   string
	Destructive                        bool
}

// batchFunc processes one bounded batch of the items before until, starting at cursor.
type batchFunc func(cursor string, until time.Time, dryRun bool) (webhook.Progress, error)

// bulkProgress holds the totals of a count or a run.
type bulkProgress struct {
	Count, Skipped int
	Cursor         string
	Done           bool
}

type bulkJobPage struct {
	bulkJobText
	bulkProgress
	DryRun       bool
	Total        int
	BackURL      string
	Scope        []option   // set for the confirmation
	HiddenInputs url.Values // parameters of the next request

	formPath string
	runBatch batchFunc
	bound    time.Time // excludes the items that arrive after the count has started
}

func (j bulkJob) parsePage(c *requestContext) bulkJobPage {
	f := &c.Form
	page := bulkJobPage{bulkJobText: j.bulkJobText, Total: f.parseInt("total"), bound: f.parseTime("bound")}
	if until := f.parseTime("until"); page.bound.IsZero() || !until.IsZero() && until.Before(page.bound) {
		page.bound = until
	}
	page.runBatch, page.formPath = j.prepare(c)
	page.BackURL = buildURL(page.formPath, selectValues(f.Values, j.filterNames...))
	page.HiddenInputs = selectValues(f.Values, slices.Concat(j.filterNames, []string{"ids", "selection", "bound", "total"})...)
	return page
}

// serveCount counts the items and asks for confirmation. If the URL has the inputs of a run, it shows that instead.
func (j bulkJob) serveCount(c *requestContext) error {
	f, page := &c.Form, j.parsePage(c)
	if f.isSet(tokenInput) {
		run, err := loadResult[bulkProgress](c, c.computeSubmissionID())
		if err != nil {
			return err
		} else if run == nil {
			return errProgressExpired
		}
		page.bulkProgress = *run
		c.keepFormToken()
		return c.writePage("bulk-job", page)
	}
	page.DryRun = true
	page.bulkProgress = bulkProgress{Count: f.parseInt("count"), Skipped: f.parseInt("skipped"), Cursor: f.Get("cursor")}
	err := f.parseErr
	if err == nil {
		err = page.runBatches()
	}
	if err == nil && page.Done {
		page.Scope, err = j.describeScope(c, page.bound)
	}
	if err != nil {
		return j.redisplayForm(c, page, err)
	}
	page.HiddenInputs.Set("bound", page.bound.Format(time.RFC3339Nano))
	if page.Done {
		page.HiddenInputs.Set("total", strconv.Itoa(page.Count))
	} else {
		page.HiddenInputs.Set("cursor", page.Cursor)
		page.HiddenInputs.Set("count", strconv.Itoa(page.Count))
		page.HiddenInputs.Set("skipped", strconv.Itoa(page.Skipped))
	}
	return c.writePage("bulk-job", page)
}

// serveRun continues the run from its recorded progress, and redirects to the page that shows it.
func (j bulkJob) serveRun(c *requestContext) error {
	page := j.parsePage(c)
	if c.outcome.Result == nil && c.r.URL.Query().Has("continue") {
		return errProgressExpired
	}
	err := cmp.Or(c.Form.parseErr, decodeRecorded(c.outcome.Result, &page.bulkProgress))
	if err == nil {
		err = page.runBatches()
	}
	if err != nil && page.bulkProgress == (bulkProgress{}) {
		return j.redisplayForm(c, page, err)
	}
	c.outcome.Resumable = true
	if err := c.setResult(page.bulkProgress); err != nil {
		return err
	}
	if err != nil { // show the progress so far, and let the user continue
		return c.redisplayForm(err, func(c *requestContext) error { return c.writePage("bulk-job", page) })
	}
	return c.redirect(buildURL(c.Path(), c.Form.Values), "")
}

func (p *bulkJobPage) runBatches() error {
	for start := time.Now(); !p.Done && time.Since(start) < maxBatchDuration; {
		progress, err := p.runBatch(p.Cursor, p.bound, p.DryRun)
		p.Count = max(p.Count+progress.Count, progress.TotalCount) // a batch that fails may have been applied in part
		if err != nil {
			return err
		}
		p.Skipped, p.Cursor, p.Done = p.Skipped+progress.Skipped, progress.Next, progress.Next == ""
		p.bound = cmp.Or(progress.Until, p.bound)
	}
	return nil
}

// redisplayForm shows err in the form that starts the job.
func (j bulkJob) redisplayForm(c *requestContext, page bulkJobPage, err error) error {
	if apperr.HasKind(err, apperr.Unavailable) {
		return err
	}
	c.Form, c.pagePath = form{Values: selectValues(c.Form.Values, j.filterNames...)}, page.formPath
	return c.redisplayForm(err, j.showForm)
}
