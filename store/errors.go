package store

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store/internal/redisconn"
)

var (
	errInvalidCursor = &apperr.Error{
		Kind: apperr.Invalid, Code: "invalid_cursor", Field: "cursor",
		Detail: "cursor was not returned by this list; pass next_cursor unchanged",
	}
	errDeliveryNotFound   = apperr.New(apperr.NotFound, "delivery_not_found", "there is no such delivery; its event may have been trimmed")
	errDeadLetterNotFound = apperr.New(apperr.NotFound, "dead_letter_not_found", "there is no such dead letter; it may have been redriven or discarded")
	errIDConflict         = apperr.New(apperr.Conflict, "idempotency_conflict",
		"this id or idempotency key was used for an event with another type or data; use a different one for each event")
	errEventEvicted = apperr.New(apperr.Unavailable, "archive_unavailable", "the event kept moving between Redis and the archive; try again")
	errLeaseLost    = errors.New("another node holds the archiver lease")
	errStoreFull    = apperr.New(apperr.Unavailable, "memory_exhausted",
		"Redis has no free memory; raise its maxmemory and Config.MemoryBudget, or remove data")
)

// scriptErrors maps the codes with which scripts reject a call to errors.
var scriptErrors = indexByCode(
	apperr.New(apperr.NotFound, "tenant_not_found", "there is no such tenant"),
	apperr.New(apperr.NotFound, "subscription_not_found", "this tenant has no such subscription"),
	apperr.New(apperr.NotFound, "event_not_found", "this tenant has no such event; it may have been trimmed"),
	apperr.New(apperr.NotFound, "document_not_found", "there is no such record"),
	apperr.New(apperr.Conflict, "subscription_exists", "this tenant already has a subscription with that id; edit that one, or choose another id"),
	apperr.New(apperr.Invalid, "too_many_subscriptions", "a tenant may have at most %d subscriptions", maxSubscriptions),
	apperr.New(apperr.Conflict, "changed_meanwhile", "the subscription was modified concurrently; try again"),
	apperr.New(apperr.Conflict, "tenant_changed_meanwhile", "the tenant was modified concurrently; try again"),
	apperr.New(apperr.Conflict, "backlog_not_empty", "ordered cannot change while deliveries are pending; wait until health.pending is 0"),
	apperr.New(apperr.Conflict, "subscription_disabled", "the subscription is disabled; resume it first"),
	apperr.New(apperr.Conflict, "subscription_deleted", "the subscription has been deleted"),
	apperr.New(apperr.Conflict, "event_erased", "the event's data has been erased"),
)

func indexByCode(list ...*apperr.Error) map[string]error {
	index := map[string]error{}
	for _, err := range list {
		index[err.Code] = err
	}
	return index
}

// translateError turns a script's rejection, or Redis' out-of-memory error, into an *apperr.Error.
func translateError(err error, p *partition) error {
	if errors.Is(err, redisconn.ErrOutOfMemory) {
		return errStoreFull
	}
	rejected, ok := errors.AsType[redisconn.RejectedError](err)
	switch {
	case !ok:
		return err
	case rejected.Code == "event_evicted":
		return errEventEvicted
	case rejected.Code == "lease_lost":
		return errLeaseLost
	case rejected.Code == "over_limit":
		consumer, subscriptionID, _ := strings.Cut(rejected.Argument, " ")
		consumerIndex, _ := strconv.Atoi(consumer)
		return p.getThrottle().newRejection(consumerIndex, subscriptionID)
	case rejected.Code == errStoreFull.Code:
		return p.getThrottle().newExhaustedError()
	case rejected.Code == "over_subscription_quota":
		return apperr.New(apperr.Invalid, "too_many_subscriptions", "this tenant has reached its limit on subscriptions, which is %s; delete one, or have the limit raised", rejected.Argument)
	case rejected.Code == "filters_too_large":
		return &apperr.Error{Kind: apperr.Invalid, Code: rejected.Code, Field: "filter", Detail: fmt.Sprintf(
			"this filter has size %s, and with it the tenant's filters would exceed %d; shorten or remove some, especially those with loops or patterns",
			rejected.Argument, maxFilterSizes)}
	}
	return cmp.Or(scriptErrors[rejected.Code], err)
}

// newMissingShardsError contains Redis' addresses, so it is only for callers who may read all tenants.
func newMissingShardsError(missing []MissingShard) error {
	names := make([]string, len(missing))
	for i, shard := range missing {
		names[i] = shard.Address + " (" + shard.Cause + ")"
	}
	return apperr.New(apperr.Unavailable, redisconn.ErrUnavailable.Code, "Redis is not available at %s; try again shortly", strings.Join(names, ", "))
}

func isNotFound(err error) bool {
	appErr, ok := errors.AsType[*apperr.Error](err)
	return ok && appErr.Kind == apperr.NotFound
}
