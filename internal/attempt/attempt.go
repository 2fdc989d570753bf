// Package attempt holds a claimed job until its result is known: it keeps the lease, and has the
// plugin do its bookkeeping. A child uses it for its own jobs, and the parent for those of the dead.
package attempt

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/dberr"
	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/store"
)

// The causes that end a job without its having failed.
var (
	ErrLeaseLapsed = errors.New("the lease could not be renewed")
	ErrReleased    = errors.New("the pool is stopping")
)

// Holder is whoever holds claims.
type Holder struct {
	Session *store.Session
	Site    *php.Keeper // nil without a site
	Lease   model.Lease
	Policy  model.Policy
	Log     model.Log
	// Renewed is told when each successful renewal began. It may be nil.
	Renewed func(began time.Time)
}

// Attempt is one claimed job.
type Attempt struct {
	*Holder
	Job *model.Job
	// Context is the JSON for the log rows that the plugin writes itself.
	Context string
	// Written is the outcome that is already in the job's row.
	Written model.Outcome

	ctx    context.Context
	cancel context.CancelCauseFunc

	mu             sync.Mutex
	renewal, lapse *time.Timer

	logged   map[string]bool
	webhooks []string
}

// Begin starts keeping the lease of a job whose claim was written no earlier than claimedAt.
// A job shorter than one renewal period costs no statement.
func (h *Holder) Begin(ctx context.Context, job *model.Job, claimedAt time.Time) *Attempt {
	a := &Attempt{Holder: h, Job: job}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.renewal = time.AfterFunc(time.Until(claimedAt.Add(h.Lease.Renew())), a.renew)
	a.lapse = time.AfterFunc(time.Until(claimedAt.Add(h.Lease.EndJob())), func() { a.cancel(ErrLeaseLapsed) })
	return a
}

// Release ends the job and gives its attempt back.
func (a *Attempt) Release() { a.cancel(ErrReleased) }

// End stops keeping the lease.
func (a *Attempt) End() {
	a.cancel(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.renewal.Stop()
	a.lapse.Stop()
}

func (a *Attempt) renew() {
	began := time.Now()
	err := a.Session.Renew()
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.Lease.Renew()
	switch {
	case a.ctx.Err() != nil:
		return
	case errors.Is(err, dberr.ErrClaimLost):
		a.cancel(err)
		return
	case err != nil:
		a.Log(model.Debug, "lease not renewed", "job", a.Job.ID, "error", err.Error())
		next /= 4
	default:
		a.lapse.Reset(time.Until(began.Add(a.Lease.EndJob())))
		if a.Renewed != nil {
			a.Renewed(began)
		}
	}
	a.renewal.Reset(time.Until(began.Add(next)))
}

// persist repeats a transaction until it succeeds, the claim is lost or the job must end.
func (a *Attempt) persist(transaction func() error) error {
	for {
		err := transaction()
		if err == nil || errors.Is(err, dberr.ErrClaimLost) {
			return err
		}
		select {
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		case <-time.After(a.Lease.Renew() / 4):
		}
	}
}

// Deadline is a job's timeout. It stands still while the job waits for the pool.
type Deadline struct {
	timer *time.Timer
	at    time.Time
}

// WithTimeout returns the context that the handler runs under. Cancelling it with a *model.Failure
// ends the job as failed.
func (a *Attempt) WithTimeout(timeout time.Duration) (context.Context, context.CancelCauseFunc, *Deadline) {
	ctx, cancel := context.WithCancelCause(a.ctx)
	if timeout == 0 {
		return ctx, cancel, nil
	}
	timer := time.AfterFunc(timeout, func() {
		cancel(&model.Failure{Message: "the job ran past its timeout of " + timeout.String(), Class: model.ClassTimeout})
	})
	return ctx, func(cause error) { timer.Stop(); cancel(cause) }, &Deadline{timer, time.Now().Add(timeout)}
}

func (d *Deadline) pause() (resume func()) {
	if d == nil || !d.timer.Stop() {
		return func() {}
	}
	left := time.Until(d.at)
	return func() {
		d.at = time.Now().Add(left)
		d.timer.Reset(left)
	}
}
