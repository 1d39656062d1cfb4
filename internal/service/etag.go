package service

import (
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// computeETag returns the version of the subscription's settings and secrets. Every edit increases UpdatedAt.
func computeETag(subscription *webhook.Subscription) string {
	return strconv.FormatInt(subscription.UpdatedAt.UnixMilli(), 36)
}

// checkIfMatch evaluates an If-Match header: "", "*" or a list of entity tags, whose quotes are optional.
func checkIfMatch(ifMatch string, subscription *webhook.Subscription) error {
	current := computeETag(subscription)
	if ifMatch == "" || ifMatch == "*" {
		return nil
	}
	for tag := range strings.SplitSeq(ifMatch, ",") {
		if strings.Trim(tag, `" `) == current {
			return nil
		}
	}
	return apperr.New(apperr.PreconditionFailed, "etag_mismatch",
		"the subscription has changed: If-Match is %.100q, but its ETag is %q; read it again and repeat the edit", strings.Trim(ifMatch, `"`), current)
}
