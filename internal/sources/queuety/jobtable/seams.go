package jobtable

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
)

// Finder finds the jobs that can be claimed. It takes no locks, and any goroutine may use it.
type Finder interface {
	// LastID is the highest id of any job.
	LastID(ctx context.Context) (uint64, error)
	// Read returns up to limit claimable jobs of each range, by ascending id.
	Read(ctx context.Context, ranges []Range, limit int) ([][]jobs.Candidate, error)
	// Probe finds what is new in the queues, at a cost that does not depend on the backlog.
	Probe(ctx context.Context, queues []string, probe Probe) (News, error)
	// Pulse is a text that changes with all that workers, commands and the clock do to make a job of the queues claimable.
	// An edit by hand may leave it as it is. Its cost does not depend on the backlog.
	Pulse(ctx context.Context, queues []string) (string, error)
	// Pauses lists the handlers that are paused.
	Pauses(ctx context.Context) (pauses.List, error)
	// RateOrigins says of each of the jobs that exists whose rate limit it has.
	RateOrigins(ctx context.Context, ids []uint64) (map[uint64]RateOrigin, error)
	// Profile is how a handler has behaved within the window.
	Profile(ctx context.Context, handler string, window time.Duration) (jobs.Profile, error)
}

// Table is a source's statements on the rows of claimed jobs. Each runs inside a transaction of a
// jobclaims.Session, which proves the claim and commits, so a Table knows nothing of tokens, leases or lost commits.
type Table interface {
	// Lock locks the first of the jobs that can be claimed and that nobody else has locked. It is nil if there is none.
	Lock(ids []uint64) (*jobs.Job, error)
	// Read reads a job, whatever its status. It is nil if the job has been deleted.
	Read(id uint64) (*jobs.Job, error)
	// Usage counts the running jobs of a queue or a group, less the attempt that is ending, if there is one.
	Usage(scope Scope, name string, ending *Attempt) (Usage, error)
	// Move writes the end of one attempt and the start of another. Either may be nil.
	Move(ended *Ended, started *Attempt) (Moved, error)
	// Record writes a result while its claim stays held, for the site's code that must follow it.
	Record(ended Ended) (Moved, error)
	// Touch shows the source's own workers that the attempt is alive, and stores its progress unless that is empty.
	// It does neither while someone else has the row locked.
	Touch(attempt *Attempt, progress string) (touched bool, err error)
	// HasOutcome reports whether the row has been moved as the outcome would move it.
	HasOutcome(attempt *Attempt, outcome jobs.Outcome) (bool, error)
	// Standing locks the row of an attempt that was cut short, and reads how far that had come.
	Standing(attempt *Attempt) (Standing, error)

	// LockAll locks those of the jobs that can start and that nobody else has locked, for a bundle. It does not look at claims.
	LockAll(ids []uint64) ([]*jobs.Job, error)
	// ReadAll reads those of the jobs that exist, without payloads and by ascending id. An outcome leaves out all that lack it.
	ReadAll(ids []uint64, outcome jobs.Outcome) ([]*jobs.Job, error)
	// StartAll writes the start of the jobs' first attempts, without log rows.
	StartAll(ids []uint64) error
	// EndAll writes the ends of such attempts, each of which has completed or is unstarted.
	EndAll(ended []Ended) (MovedAll, error)
	// LogStart adds the log row of one that goes on alone. It returns why the server would not take that, if so.
	LogStart(attempt *Attempt) (refusal, err error)
}
