package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
)

// ErrUnavailable is what an API caller sees of an UnavailableError. It omits the cause, which has Redis' address.
var ErrUnavailable = apperr.New(apperr.Unavailable, "store_unavailable", "Redis is not available; try again shortly")

// ErrOutOfMemory means that Redis is above maxmemory and rejected a script that adds data.
var ErrOutOfMemory = errors.New("used memory is above maxmemory")

// UnavailableError means that a call got no usable reply. The script may have run.
type UnavailableError struct {
	Cause error
	// Reason replaces ErrUnavailable for API callers, if it is set.
	Reason *apperr.Error
}

func (e UnavailableError) Error() string { return "Redis is not available: " + e.Cause.Error() }

func (e UnavailableError) Unwrap() []error {
	if e.Reason != nil {
		return []error{e.Reason, ErrUnavailable}
	}
	return []error{ErrUnavailable}
}

func newWriteRejection(reason *apperr.Error) error {
	return UnavailableError{Cause: reason, Reason: reason}
}

// isTransient reports whether an immediate retry may succeed.
func isTransient(err error) bool {
	unavailable, ok := errors.AsType[UnavailableError](err)
	return ok && unavailable.Reason == nil
}

func isErrorReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// RejectedError means that a script rejected the call before it wrote anything.
type RejectedError struct{ Code, Argument string }

func (e RejectedError) Error() string { return "the script rejected the call: " + e.Code }

// IsUnavailable reports whether err is an UnavailableError.
func IsUnavailable(err error) bool { return err != nil && errors.Is(err, ErrUnavailable) }

// IsSlotMigrating reports whether the call failed because its slot is migrating to another primary.
func IsSlotMigrating(err error) bool {
	unavailable, _ := errors.AsType[UnavailableError](err)
	_, isAsk := redis.IsAskError(unavailable.Cause)
	return isAsk
}

func (c *Conn) classifyError(ctx context.Context, call *Call) error {
	if IsUnavailable(call.Err) {
		return call.Err
	}
	if reason, rejected := strings.CutPrefix(call.Err.Error(), "REJECTED "); rejected {
		code, argument, _ := strings.Cut(reason, " ")
		return RejectedError{Code: code, Argument: argument}
	}
	if redis.IsOOMError(call.Err) {
		return ErrOutOfMemory
	}
	if isErrorReply(call.Err) && strings.Contains(call.Err.Error(), "user_script") {
		return fmt.Errorf("run the %s script: %w", call.Script.Name, call.Err)
	}
	return c.reportOutage(ctx, call.Err)
}

// reportOutage logs err and wraps it. On a cluster it reloads the slot map, since a slot may have a new primary.
func (c *Conn) reportOutage(ctx context.Context, err error) error {
	if c.disk != nil {
		if reason := c.disk.CheckWrite(0, false); reason != nil { // Redis exits if it cannot append to the AOF
			return UnavailableError{Cause: err, Reason: reason}
		}
	}
	if ctx.Err() == nil {
		if c.cluster != nil {
			c.cluster.ReloadState(ctx)
		}
		c.outageLog.Error().Err(err).Msg("Redis is not available; work resumes when it is")
	}
	return UnavailableError{Cause: err}
}
