package reports

import (
	"context"
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
)

// rowsPerCommit keeps the transactions of a change to many jobs small.
const rowsPerCommit = 500

// change is one that is under way. Package claims says how a batch or a workflow is told.
type change struct {
	report.Change
	db      *client.DB
	changed report.Changed
	// isNamed holds for each of IDs.
	isNamed map[uint64]bool
	// noticed is the jobs for which a notice has been left, and may still be there.
	noticed []uint64
	// stranded is the pending jobs that depend on one which has been given up.
	stranded []uint64
}

// verdicts is what one transaction has decided.
type verdicts struct {
	report.Changed
	// running is those of the done jobs that a pool has, and noticed the jobs for which a notice was left.
	running, noticed []uint64
	stranded         []uint64
}

// Apply changes the jobs in small transactions.
func (r Jobs) Apply(ctx context.Context, asked report.Change) (report.Changed, error) {
	c := &change{Change: asked, db: r.db, isNamed: make(map[uint64]bool, len(asked.IDs))}
	for _, id := range c.IDs {
		c.isNamed[id] = true
	}
	var untold []uint64
	err := c.changeHeldLast(ctx)
	if err == nil {
		untold, err = c.awaitUnclaimed(ctx, c.noticed, "TRUE", tellingTime)
	}
	c.changed.Remarks = remarks(len(untold), c.stranded)
	return c.changed, err
}

// remarks takes how many jobs' batches or workflows have yet to hear that they were given up.
func remarks(untold int, stranded []uint64) (sentences []string) {
	if untold > 0 {
		sentences = append(sentences, fmt.Sprintf("Batches or workflows are yet to be told of %d of these. "+
			"A pool that has the site and the queue does that, once the job's run has ended.", untold))
	}
	if len(stranded) > 0 {
		sentences = append(sentences, fmt.Sprintf("Jobs that depend on these stay pending until you retry these, or cancel those too: %.200s.", sqltext.IDList(stranded)))
	}
	return sentences
}

// changeSome does the verb to no more than rowsPerCommit jobs.
func (c *change) changeSome(ctx context.Context, ids []uint64) error {
	if len(ids) == 0 {
		return nil
	}
	step := map[report.Verb]func(context.Context, []uint64) error{
		report.Retry: c.retry, report.Run: c.makeDue, report.Cancel: c.giveUp, report.Bury: c.giveUp, report.Delete: c.delete,
	}[c.Verb]
	if err := step(ctx, ids); err != nil {
		return err
	}
	c.Progress(len(ids))
	return c.keepPaceWithTelling(ctx)
}

// decide locks the jobs, has rule judge each, and has write change those that it has allowed.
func (c *change) decide(
	ctx context.Context, ids []uint64, rule func(*lockedJob, *verdicts) error, write func(client.Tx, []*lockedJob, *verdicts) error,
) (v verdicts, err error) {
	err = c.db.Transact(ctx, func(tx client.Tx) error {
		locked, err := c.lock(ctx, tx, ids)
		if err != nil {
			return err
		}
		var allowed []*lockedJob
		for _, id := range ids {
			refusal := c.judge(id, locked[id], func() error { return rule(locked[id], &v) })
			v.Note(id, refusal)
			if refusal == nil {
				allowed = append(allowed, locked[id])
			}
		}
		if len(allowed) == 0 || c.IsDryRun {
			return nil
		}
		return write(tx, allowed, &v)
	})
	if err != nil {
		return verdicts{}, err
	}
	return v, nil
}

// lock also reads what the verb's rules ask of the jobs' surroundings.
func (c *change) lock(ctx context.Context, tx client.Tx, ids []uint64) (map[uint64]*lockedJob, error) {
	if c.Verb == report.Retry {
		return lockForRetry(ctx, tx, ids)
	}
	locked, err := lockJobs(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	if err := addDependants(ctx, tx, locked); err != nil {
		return nil, err
	}
	return locked, dropRepeatedCatches(ctx, tx, locked, func(id uint64, now report.State) bool {
		canBeGivenUp := now.Status == report.Pending || (now.Status == report.Processing && c.Verb != report.Delete)
		return c.isNamed[id] && canBeGivenUp && c.Seen.ChangeSince(id, now) == nil
	})
}

func (c *change) judge(id uint64, j *lockedJob, rule func() error) error {
	if j == nil {
		return report.UnknownJob(id)
	}
	wasBuriedForThisDelete := j.status == report.Buried && slices.Contains(c.noticed, id)
	moved := c.Seen.ChangeSince(id, report.State{Status: j.status, Stamp: j.stamp})
	if moved != nil && !wasBuriedForThisDelete {
		return moved
	}
	return rule()
}

func (c *change) keep(v verdicts) {
	c.changed.Done, c.changed.Refused = append(c.changed.Done, v.Done...), append(c.changed.Refused, v.Refused...)
	c.stranded = append(c.stranded, v.stranded...)
}

// retry keeps the jobs' attempts.
func (c *change) retry(ctx context.Context, ids []uint64) error {
	rule := func(j *lockedJob, _ *verdicts) error {
		refusal := j.refusesRetry(c.IsByFilter)
		if refusal == nil && j.key != nil {
			j.key.Holder = j.ID // so that another of these jobs is refused it
		}
		return refusal
	}
	v, err := c.decide(ctx, ids, rule, func(tx client.Tx, allowed []*lockedJob, v *verdicts) error {
		if err := saveKeys(ctx, tx, allowed); err != nil {
			return err
		}
		if err := jobclaims.DropNotices(ctx, tx, v.Done); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'pending', reserved_at = NULL, error_message = NULL, available_at = NOW()
			WHERE id IN (`+sqltext.IDList(v.Done)+`)`)
		return err
	})
	c.keep(v)
	return err
}

// makeDue lets a job that is due already keep the time that it has waited.
func (c *change) makeDue(ctx context.Context, ids []uint64) error {
	rule := func(j *lockedJob, _ *verdicts) error {
		if j.status != report.Pending {
			return report.NotPending(j.ID, j.status)
		}
		return nil
	}
	v, err := c.decide(ctx, ids, rule, func(tx client.Tx, _ []*lockedJob, v *verdicts) error {
		_, err := tx.Exec(ctx, `UPDATE {jobs} FORCE INDEX (PRIMARY) SET available_at = LEAST(available_at, NOW()) WHERE id IN (`+sqltext.IDList(v.Done)+`)`)
		return err
	})
	c.keep(v)
	return err
}

func (c *change) giveUp(ctx context.Context, ids []uint64) error {
	rule := func(j *lockedJob, _ *verdicts) error { return j.refusesGivingUp(c.Verb) }
	v, err := c.decide(ctx, ids, rule, func(tx client.Tx, allowed []*lockedJob, v *verdicts) error { return c.bury(ctx, tx, allowed, v) })
	if err == nil && c.Verb == report.Cancel {
		var unended []uint64
		unended, err = c.awaitUnclaimed(ctx, v.running, `NOT `+jobclaims.IsNotice, report.EndingTime)
		for _, id := range unended {
			v.Done, v.Refused = slices.DeleteFunc(v.Done, func(done uint64) bool { return done == id }), append(v.Refused, report.NotEnded(id))
		}
	}
	c.keep(v)
	if err != nil {
		return err
	}
	return c.tell(ctx, v.noticed)
}

// bury leaves a job that has ended as it is, but for one that still runs and is now cancelled.
func (c *change) bury(ctx context.Context, tx client.Tx, given []*lockedJob, v *verdicts) error {
	message := jobs.BuriedByOperator
	if c.Verb == report.Cancel {
		message = jobs.CancelledByOperator
	}
	var buried []uint64
	for _, j := range given {
		for _, dependant := range j.dependants {
			if !c.isNamed[dependant] && c.Verb != report.Delete {
				v.stranded = append(v.stranded, dependant)
			}
		}
		if j.isClaimed {
			v.running = append(v.running, j.ID)
		}
		if j.isAwaited() && !j.hasNotice {
			v.noticed = append(v.noticed, j.ID)
		}
		if j.status != report.Buried || c.Verb == report.Cancel {
			buried = append(buried, j.ID)
		}
	}
	if len(buried) == 0 {
		return nil
	}
	list := sqltext.IDList(buried)
	if _, err := tx.Exec(ctx, `UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'buried', failed_at = NOW(), error_message = ? WHERE id IN (`+list+`)`, message); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO {logs} (job_id, workflow_id, step_index, handler, queue, event, attempt, error_message, error_class)
		SELECT id, workflow_id, step_index, handler, queue, 'buried', NULLIF(attempts, 0), ?, ? FROM {jobs} FORCE INDEX (PRIMARY) WHERE id IN (`+list+`)`,
		message, jobs.ClassCancelled); err != nil {
		return err
	}
	return jobclaims.LeaveNotices(ctx, tx, v.noticed)
}

// delete first gives up the jobs that something waits for, since nothing could be told of one that is gone.
func (c *change) delete(ctx context.Context, ids []uint64) error {
	if err := c.tellOfEarlier(ctx, ids); err != nil {
		return err
	}
	rule := func(j *lockedJob, v *verdicts) error { return j.refusesDelete(v.Done) }
	first, err := c.decide(ctx, ids, rule, func(tx client.Tx, allowed []*lockedJob, v *verdicts) error {
		return c.bury(ctx, tx, slices.DeleteFunc(allowed, func(j *lockedJob) bool { return !j.isAwaited() }), v)
	})
	if err == nil {
		err = c.tell(ctx, first.noticed)
	}
	if err == nil {
		_, err = c.awaitUnclaimed(ctx, first.noticed, "TRUE", tellingTime)
	}
	if err != nil {
		return err
	}
	v, err := c.decide(ctx, ids, rule, func(tx client.Tx, _ []*lockedJob, v *verdicts) error {
		_, err := tx.Exec(ctx, `DELETE FROM {jobs} WHERE id IN (`+sqltext.IDList(v.Done)+`)`)
		return err
	})
	c.keep(v)
	c.noticed = nil // one that is left has been refused for it
	return err
}
