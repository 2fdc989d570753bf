package report

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Verb is what can be done to a job. docs/commands.md says what each means for each source.
type Verb string

// The verbs.
const (
	Retry  Verb = "retry"
	Cancel Verb = "cancel"
	Bury   Verb = "bury"
	Delete Verb = "delete"
	Run    Verb = "run"
)

// Done is how to say that a job has had it.
func (v Verb) Done() string {
	return map[Verb]string{Retry: "queued again", Cancel: "cancelled", Bury: "buried", Delete: "deleted", Run: "made due now"}[v]
}

// StatusesInBulk is those of the jobs that it is for when a filter picks them. No filter has a completed job run again.
func (v Verb) StatusesInBulk() []string {
	switch v {
	case Retry:
		return []string{Buried, Failed}
	case Run:
		return []string{Pending}
	case Delete:
		return []string{Pending, Completed, Failed, Buried, Canceled}
	}
	return []string{Pending, Processing}
}

// SiteCode is the way to the site's own code, for a change that needs it.
type SiteCode struct {
	// Site is nil without a site. It has the user whom jobs run as.
	Site *sites.Site
	Log  *slog.Logger
	// Tell has whatever waits for the jobs that have been given up hear of that, as recovery would. Without a site it leaves that to a pool.
	Tell func(context.Context) error
}

// Change is a verb on some jobs of one source.
type Change struct {
	Verb   Verb
	Source jobs.Source
	// IDs reach a source lowest first, as jobs run, but highest first for a Delete, since dependants must go first.
	IDs []uint64
	// Seen, if set, is how the jobs stood when they were picked. One that has changed since is refused.
	Seen States
	// IsByFilter says that the jobs were picked for their status, and not named.
	IsByFilter bool
	// IsDryRun is for a Retry, and changes nothing.
	IsDryRun bool
	Code     SiteCode
	// Progress, which is never nil for a source, is told how many more jobs have been dealt with.
	Progress func(jobs int)
}

// Changed is what came of a Change.
type Changed struct {
	Done []uint64
	// Refused has an error for each job that is not as it was asked to be, which names the job.
	Refused []error
	// Remarks says what is left over from the change, in sentences.
	Remarks []string
	// NewIDs has those of the jobs that the change has given another, by their old ones.
	NewIDs map[uint64]uint64
}

// Note adds a job that is done, or else its refusal.
func (c *Changed) Note(id uint64, refusal error) {
	if refusal == nil {
		c.Done = append(c.Done, id)
	} else {
		c.Refused = append(c.Refused, refusal)
	}
}

// EndingTime is how long a pool gets to end a cancelled job and give up its claim.
const EndingTime = 5 * time.Second

// Await asks until the answer is yes, or the time is over.
func Await(ctx context.Context, limit time.Duration, holds func() (bool, error)) error {
	for deadline := time.Now().Add(limit); ; {
		if isSo, err := holds(); isSo || err != nil || time.Now().After(deadline) {
			return err
		}
		if !pace.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// UnknownJob is the error for an id that no job has.
type UnknownJob uint64

func (id UnknownJob) Error() string { return fmt.Sprintf("job %d does not exist", uint64(id)) }

// NotEnded is the refusal of a cancelled job that still has its claim after EndingTime.
func NotEnded(id uint64) error {
	return fmt.Errorf("job %d is marked as cancelled, but no pool has ended its run: its pool is dead, cut off, or of the first release; "+
		"a worker that is still alive runs it to its end, and otherwise any pool or `queuety-pool recover` settles it after the lease", id)
}

// NotPending is the refusal of a Run.
func NotPending(id uint64, status string) error {
	if status == Processing {
		return fmt.Errorf("job %d is running already", id)
	}
	return fmt.Errorf("job %d is %s, and only a pending job can be made due; use retry", id, status)
}
