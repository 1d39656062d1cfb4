package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

var redriveJob = newDeadLetterJob((*service.Service).RedriveDeadLetters, bulkJobText{
	Verb: "Redrive", ProgressVerb: "Redriving", PastVerb: "Redrove", Noun: "dead letter",
	ConfirmationText: "Each is sent again with the same event id and body, and a full set of retries.",
})

var discardJob = newDeadLetterJob((*service.Service).PurgeDeadLetters, bulkJobText{
	Verb: "Discard", ProgressVerb: "Discarding", PastVerb: "Discarded", Noun: "dead letter", Destructive: true,
	ConfirmationText: "They are removed from the list and are not sent. This cannot be undone.",
})

type deadLetterOperation func(*service.Service, context.Context, auth.Principal, webhook.DeadLetterFilter, string, bool) (webhook.Progress, error)

func newDeadLetterJob(apply deadLetterOperation, text bulkJobText) bulkJob {
	return bulkJob{
		bulkJobText: text,
		filterNames: deadLetterFilters,
		showForm:    listDeadLetters,
		prepare: func(c *requestContext) (batchFunc, string) {
			filter := c.parseDeadLetterFilter()
			return func(cursor string, until time.Time, dryRun bool) (webhook.Progress, error) {
				filter.Until = until
				return apply(c.Service, c.ctx, c.Principal, filter, cursor, dryRun)
			}, c.BasePath() + "/dead-letters"
		},
	}
}

var replayJob = bulkJob{
	bulkJobText: bulkJobText{
		Verb: "Replay", ProgressVerb: "Replaying", PastVerb: "Replayed", Noun: "event",
		ConfirmationText: "Each is sent to this endpoint with its original id and body.",
	},
	filterNames: []string{"since", "until", "only_missing"},
	showForm:    showReplay,
	prepare: func(c *requestContext) (batchFunc, string) {
		request := webhook.ReplayRequest{Since: c.Form.parseTime("since"), OnlyMissing: c.Form.isSet("only_missing"), OperationID: c.submissionID}
		return func(cursor string, until time.Time, dryRun bool) (webhook.Progress, error) {
			request.Cursor, request.Until, request.DryRun = cursor, until, dryRun
			return c.Service.ReplayEvents(c.ctx, c.Principal, c.Tenant, c.id, request)
		}, c.endpointPath() + "/replay"
	},
}

var sendNowJob = bulkJob{
	bulkJobText: bulkJobText{
		Verb: "Send", ProgressVerb: "Queuing", PastVerb: "Queued", Noun: "retry",
		ConfirmationText: "Each delivery that is waiting after a failure gets its next attempt now. A failure uses up that attempt.",
	},
	showForm: showEndpoint,
	prepare: func(c *requestContext) (batchFunc, string) {
		return func(cursor string, until time.Time, dryRun bool) (webhook.Progress, error) {
			return c.Service.SendRetriesNow(c.ctx, c.Principal, c.Tenant, c.id, webhook.SendNowRequest{Until: until, DryRun: dryRun, Cursor: cursor})
		}, c.endpointPath()
	},
}

// describeScope returns what the job applies to, for the confirmation. It also names the filters that are not set.
func (j bulkJob) describeScope(c *requestContext, bound time.Time) ([]option, error) {
	f := &c.Form
	endpoint := cmp.Or(c.id, f.getText("subscription_id"))
	if endpoint != "" && c.Tenant != "" {
		found, err := c.Service.GetSubscription(c.ctx, c.Principal, c.Tenant, endpoint)
		if _, err := checkFound(err); err != nil {
			return nil, err
		}
		endpoint = cmp.Or(getEndpointTitle(found), endpoint)
	}
	scope := []option{{Label: "Tenant", Value: cmp.Or(c.Tenant, "All tenants")}}
	if f.isSet("selection") {
		return append(scope, option{Label: "Selection", Value: formatCount(len(f.Values["ids"]), "row")}), nil
	}
	scope = append(scope, option{Label: "Endpoint", Value: cmp.Or(endpoint, "All endpoints")})
	for _, name := range j.filterNames {
		if row := describeFilter(f, name, bound); row.Label != "" {
			scope = append(scope, row)
		}
	}
	return scope, nil
}

func describeFilter(f *form, name string, bound time.Time) option {
	value := f.getText(name)
	switch {
	case name == "q" && value != "":
		return option{Label: "Containing", Value: value}
	case name == "tag" && value != "":
		return option{Label: "Tag", Value: value}
	case name == "event_type" || name == "type":
		return option{Label: "Event type", Value: cmp.Or(value, "All types")}
	case name == "dead_reason" && value != "":
		index := slices.IndexFunc(deadReasonOptions, func(o option) bool { return o.Value == value })
		if index >= 0 {
			value = deadReasonOptions[index].Label
		}
		return option{Label: "Reason", Value: value}
	case name == "since" && value == "":
		return option{Label: "From", Value: "The earliest"}
	case name == "since":
		return option{Label: "From", Value: formatUTC(f.parseTime(name))}
	case name == "until":
		return option{Label: "To", Value: formatUTC(bound)}
	case name == "only_missing" && value == "":
		return option{Label: "Events", Value: "Including delivered ones"}
	case name == "only_missing":
		return option{Label: "Events", Value: "Only undelivered ones"}
	default:
		return option{}
	}
}
