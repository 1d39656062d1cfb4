package svix

import (
	"net/http"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

type statsOut struct {
	Success  int `json:"success"`
	Fail     int `json:"fail"`
	Pending  int `json:"pending"`
	Sending  int `json:"sending"`  // always 0: Pending includes retries
	Canceled int `json:"canceled"` // always 0
}

// getStats sums the hourly buckets that overlap the range. Without a range, Fail is the current number of dead
// letters, so that it falls when they are recovered.
func getStats(c *requestContext) (response, error) {
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	buckets, err := c.Service.GetStats(c.ctx, c.principal, c.tenant, subscription.ID, webhook.ByHour)
	if err != nil {
		return response{}, err
	}
	since, until, oldest := c.query.since, c.query.until, buckets[0].Start
	// The tolerance admits a range of exactly 7 days, which starts in the hour before the oldest bucket.
	if limit := oldest.Add(-time.Hour); !since.IsZero() && since.Before(limit) && subscription.CreatedAt.Before(oldest) {
		return response{}, apperr.InvalidField("since", "is %s, but statistics are retained for 7 days; expected %s or later", since.Format(time.RFC3339), limit.Format(time.RFC3339))
	}
	var out statsOut
	for _, bucket := range buckets {
		if bucket.Start.Add(time.Hour).After(since) && (until.IsZero() || bucket.Start.Before(until)) {
			out.Success, out.Fail = out.Success+bucket.Delivered, out.Fail+bucket.Dead
		}
	}
	if since.IsZero() && until.IsZero() {
		out.Fail = subscription.Health.Dead
	}
	out.Pending = subscription.Health.Pending
	return newJSONResponse(http.StatusOK, out)
}
