// Package attempt holds a claimed job until its result is known: it keeps the lease, and does all that
// must follow a run, however that ended. A child uses it for its own jobs, and the parent for those of the dead.
package attempt

import (
	"context"
	"errors"
	"sync"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// The causes that end a job without its having failed.
var (
	ErrLeaseLapsed = errors.New("the lease could not be renewed")
	ErrReleased    = errors.New("the pool is stopping")
)

// Site gives a usable runner, and boots one if need be.
type Site interface {
	Process(context.Context) (*php.Process, error)
}

// Holder is whoever holds claims.
type Holder struct {
	Session *store.Session
	Site    Site // nil without a site
	Lease   jobs.Lease
	Policy  jobs.Policy
	Log     *slog.Logger
	// Alive is told how much of the lease is used up. It is told zero while none of a job's code runs.
	Alive func(used time.Duration)
	// Failed is told of each transaction that fails.
	Failed func(error)
	// GivesUp is asked whether to stop repeating a transaction that has been failing since then.
	GivesUp func(err error, since time.Time) bool
}

// Attempt is one claimed job.
type Attempt struct {
	*Holder
	Job *jobs.Job
	// Context is the JSON for the log rows that the plugin writes itself.
	Context string

	ctx    context.Context
	cancel context.CancelCauseFunc
	began  time.Time

	mu sync.Mutex
	lease

	progress
}

// progress is how far the job's bookkeeping has come.
type progress struct {
	written  jobs.Outcome  // what is already in the job's row
	burial   *jobs.Failure // why it was buried, if that is written
	logged   map[string]bool
	webhooks []string
	// deadCompensations have killed PHP, and hookDied says that something else has after the burial.
	deadCompensations []plugin.Compensation
	hookDied          bool
	// holdsLocks says that middleware may have taken locks for the job.
	holdsLocks bool
	// formerOwner is the key under which an adopted claim was held.
	formerOwner uint64
	adopted     bool
	// halted is why this holder can do no more for the job.
	halted error
}

// Begin starts keeping the lease of a job whose claim was written no earlier than claimedAt.
// A job shorter than one renewal period costs no statement.
func (h *Holder) Begin(ctx context.Context, job *jobs.Job, claimedAt time.Time) *Attempt {
	a := &Attempt{Holder: h, Job: job, began: claimedAt}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.startLease(claimedAt)
	return a
}

// Adopt is Begin for a job that another holder has left.
func (h *Holder) Adopt(ctx context.Context, orphan store.Orphan, adoption *store.Adoption, adoptedAt time.Time) *Attempt {
	a := h.Begin(ctx, adoption.Job, adoptedAt)
	a.adopted, a.formerOwner, a.written, a.holdsLocks = true, orphan.Owner, adoption.Outcome, true
	return a
}

// Release ends whatever runs for the job, and lets nothing more start. Its attempt is given back.
func (a *Attempt) Release() { a.cancel(ErrReleased) }

// Interrupt ends the code that runs for the job just now, if any: its handler, a hook or a callback.
func (a *Attempt) Interrupt(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running != nil {
		a.running.cancel(cause)
	}
}

// Resume lets Finish be called again after it has returned an error.
func (a *Attempt) Resume() { a.halted = nil }

// Lifetime ends when the attempt does.
func (a *Attempt) Lifetime() context.Context { return a.ctx }

// End stops keeping the lease.
func (a *Attempt) End() {
	a.cancel(nil)
	a.stopLease()
}
