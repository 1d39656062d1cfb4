package email

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	collection       = "email"
	leaseID          = "lease"
	maxLeaseDuration = 15 * time.Second
	renewalsPerLease = 3
)

var errLeaseHeld = errors.New("another node holds the email lease")

// leaseRecord is the body of the lease's document.
type leaseRecord struct {
	Holder       string `json:"holder"` // "" after a release
	RenewalCount int64  `json:"renewal_count"`
	Cursor       string `json:"cursor"` // no notice before it is unreported
}

// lease elects the node that sends email. A node takes over a record that it has seen unchanged for the lease's
// duration, so the nodes' clocks need not agree.
type lease struct {
	store    *store.Store
	nodeID   string
	duration time.Duration
	onError  func(error)
	cursor   atomic.Pointer[string] // saved with each renewal
}

func newLease(db *store.Store, duration time.Duration, onError func(error)) *lease {
	return &lease{store: db, nodeID: webhook.NewID(), duration: duration, onError: onError}
}

// acquire blocks until this node holds the lease, and returns false if ctx is done first.
func (l *lease) acquire(ctx context.Context) bool {
	var observed leaseRecord
	var observedAt time.Time
	for ctx.Err() == nil {
		err := l.update(ctx, func(r *leaseRecord) error {
			if *r != observed {
				observed, observedAt = *r, time.Now()
			}
			if r.Holder != "" && r.Holder != l.nodeID && time.Since(observedAt) < l.duration {
				return errLeaseHeld
			}
			if r.Cursor == "" { // email is new, so earlier notices are not reported
				page, err := l.store.ReadNotices(ctx, "now", 1, 0)
				if err != nil {
					return err
				}
				r.Cursor = page.Next
			}
			r.Holder = l.nodeID
			l.cursor.Store(new(r.Cursor))
			return nil
		})
		if err == nil {
			return true
		} else if !errors.Is(err, errLeaseHeld) {
			observed = leaseRecord{} // the holder cannot renew during an outage either
			l.onError(err)
		}
		tick.Sleep(ctx, l.duration/renewalsPerLease)
	}
	return false
}

// hold renews the lease while work runs, and then releases it. The context of work ends when another node takes the
// lease, or shutdownTimeout after ctx.
func (l *lease) hold(ctx context.Context, work func(context.Context)) {
	leaseCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopTimeout := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownTimeout, cancel) })
	defer stopTimeout()
	renewalsDone := make(chan struct{})
	go func() {
		defer close(renewalsDone)
		for tick.Sleep(leaseCtx, l.duration/renewalsPerLease) {
			if err := l.save(leaseCtx, l.nodeID); errors.Is(err, errLeaseHeld) {
				cancel()
			} else if err != nil && leaseCtx.Err() == nil {
				l.onError(err)
			}
		}
	}()
	work(leaseCtx)
	cancel()
	<-renewalsDone

	releaseCtx, cancelRelease := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancelRelease()
	_ = l.save(releaseCtx, "") // otherwise the lease expires
}

// save records the cursor and the next holder, unless this node has lost the lease.
func (l *lease) save(ctx context.Context, holder string) error {
	return l.update(ctx, func(r *leaseRecord) error {
		if r.Holder != l.nodeID {
			return errLeaseHeld
		}
		r.Holder, r.Cursor = holder, *l.cursor.Load()
		return nil
	})
}

func (l *lease) update(ctx context.Context, edit func(*leaseRecord) error) error {
	return l.store.UpdateDocument(ctx, collection, leaseID, func(d *store.Document) (err error) {
		var r leaseRecord
		if len(d.Body) > 0 {
			if r, err = document.Decode[leaseRecord](*d); err != nil {
				return err
			}
		}
		if err := edit(&r); err != nil {
			return err
		}
		r.RenewalCount++
		return document.Encode(d, r)
	})
}
