package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Verb is what can be done to a job. docs/commands.md says what each means for each source.
type Verb string

// The verbs.
const (
	Retry  Verb = "retry"
	Cancel Verb = "cancel"
	Bury   Verb = "bury"
	Delete Verb = "delete"
)

// Done is how to say that a job has had it.
func (v Verb) Done() string {
	return map[Verb]string{Retry: "queued again", Cancel: "cancelled", Bury: "buried", Delete: "deleted"}[v]
}

// StatusesInBulk is those of the jobs that it is for when a filter picks them. No filter has a completed job run again.
func (v Verb) StatusesInBulk() []string {
	switch v {
	case Retry:
		return []string{Buried, Failed}
	case Delete:
		return []string{Pending, Completed, Failed, Buried, Canceled}
	}
	return []string{Pending, Processing}
}

// SiteCode does what only the site's own code can.
type SiteCode interface {
	// Tell has batches and workflows hear of the jobs that have been given up. Without a site it leaves that to a pool.
	Tell(context.Context) error
	// ChangeHookJob returns why the site would not, if it would not.
	ChangeHookJob(ctx context.Context, verb Verb, job HookJob) (refusal string, err error)
}

// HookJob is an action or an event that is to be changed.
type HookJob struct {
	ID uint64
	// Event is nil for an action, whose row must still be as Stored has it, in Action Scheduler's own words.
	Event  *jobs.EventKey
	Stored State
}

// Change is a verb on some jobs of one source.
type Change struct {
	Verb   Verb
	Source jobs.Source
	IDs    []uint64
	// Seen, if set, is how the jobs stood when they were picked. One that has changed since is refused.
	Seen States
	// IsByFilter says that the jobs were picked for their status, and not named.
	IsByFilter bool
	// IsDryRun is for a Retry, and changes nothing.
	IsDryRun bool
	Code     SiteCode
	// Progress, if set, is told how many more jobs have been dealt with.
	Progress func(jobs int)
}

// Changed is what came of a Change.
type Changed struct {
	Done []uint64
	// Refused has an error for each job that is not as it was asked to be, which names the job.
	Refused []error
	// Untold counts the jobs given up whose batch or workflow has yet to hear of it.
	Untold int
	// Stranded is the pending jobs that depend on one which has been given up.
	Stranded []uint64
}

// Remarks says what is left over from the change, in sentences.
func (c Changed) Remarks() (remarks []string) {
	if c.Untold > 0 {
		remarks = append(remarks, fmt.Sprintf("Batches or workflows are yet to be told of %d of these. "+
			"A pool that has the site and the queue does that, once the job's run has ended.", c.Untold))
	}
	if len(c.Stranded) > 0 {
		remarks = append(remarks, fmt.Sprintf("Jobs that depend on these stay pending until you retry these, or cancel those too: %.200s.", sqltext.IDList(c.Stranded)))
	}
	return remarks
}

func (c *Changed) note(id uint64, refusal error) {
	if refusal == nil {
		c.Done = append(c.Done, id)
	} else {
		c.Refused = append(c.Refused, refusal)
	}
}

// rowsPerCommit keeps the transactions of a change to many jobs small.
const rowsPerCommit = 500

// Apply makes a change. One job's refusal stops no other. With an error, the result still has what was done until then.
func (o *Operator) Apply(ctx context.Context, change Change) (changed Changed, err error) {
	// The lowest ids are the next to run. Only a delete begins with the highest, since dependants must go first.
	change.IDs = slices.Compact(slices.Sorted(slices.Values(change.IDs)))
	if change.Verb == Delete {
		slices.Reverse(change.IDs)
		defer func() {
			slices.Reverse(changed.Done)
			slices.Reverse(changed.Refused)
		}()
	}
	if change.Progress == nil {
		change.Progress = func(int) {}
	}
	if change.Source.HasHookJobs() {
		return hookChange{o, change}.apply(ctx)
	}
	return (&queuetyChange{db: o.db, Change: change}).apply(ctx)
}

// endingTime is how long a pool gets to end a cancelled job and give up its claim.
const endingTime = 5 * time.Second

// awaitFact asks until the answer is yes, or the time is over.
func awaitFact(ctx context.Context, limit time.Duration, holds func() (bool, error)) error {
	for deadline := time.Now().Add(limit); ; {
		if isSo, err := holds(); isSo || err != nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// UnknownJob is the error for an id that no job has.
type UnknownJob uint64

func (id UnknownJob) Error() string { return fmt.Sprintf("job %d does not exist", uint64(id)) }

func notEnded(id uint64) error {
	return fmt.Errorf("job %d is marked as cancelled, but no pool has ended its run: its pool is dead, cut off, or of the first release; "+
		"a worker that is still alive runs it to its end, and otherwise any pool or `queuety-pool recover` settles it after the lease", id)
}

// HasQueue reports whether any of Queuety's jobs is in that queue.
func (o *Operator) HasQueue(ctx context.Context, queue string) (bool, error) {
	return o.db.One(ctx, `SELECT 1 FROM {jobs} WHERE queue = ? LIMIT 1`, []any{queue}, new(int))
}

// SetPaused pauses or resumes a queue, as the plugin does.
func (o *Operator) SetPaused(ctx context.Context, queue string, paused bool) error {
	if err := jobs.CheckName("queue", queue, jobs.MaxQueueName); err != nil {
		return err
	}
	query := `DELETE FROM {queue_states} WHERE queue = ?`
	if paused {
		query = `INSERT INTO {queue_states} (queue, paused, paused_at) VALUES (?, 1, NOW()) ON DUPLICATE KEY UPDATE paused = 1, paused_at = NOW()`
	}
	_, err := o.db.Exec(ctx, query, queue)
	return err
}
