package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Batches are counted here as the plugin would count them, and the callbacks that this makes due are
// noted in the same commit. The plugin counts in a transaction of its own, which a death could part from either.

// batch is a row of the plugin's batches table that is not finished.
type batch struct {
	id                 uint64
	pending, failed    int
	failedIDs, options []byte // JSON
	// due is the callbacks that the counts since it was read call for.
	due []jobs.Duty
}

const (
	lockBatch   = `SELECT id, pending_jobs, failed_jobs, failed_job_ids, options FROM {batches} WHERE id = ? AND finished_at IS NULL FOR UPDATE`
	updateBatch = `UPDATE {batches} SET pending_jobs = ?, failed_jobs = ?, failed_job_ids = ?, finished_at = IF(?, NOW(), NULL) WHERE id = ?`
)

// fields is what lockBatch is read into.
func (b *batch) fields() []any { return []any{&b.id, &b.pending, &b.failed, &b.failedIDs, &b.options} }

// update is the arguments of updateBatch.
func (b *batch) update() []any {
	return []any{b.pending, b.failed, string(b.failedIDs), b.pending == 0, b.id}
}

// countFailure counts a member once, however often it is buried.
func (b *batch) countFailure(member uint64) {
	var failed []uint64
	_ = json.Unmarshal(b.failedIDs, &failed) // like the plugin, take what does not decode for empty
	if slices.Contains(failed, member) {
		return
	}
	b.failedIDs, _ = json.Marshal(append(failed, member))
	b.pending, b.failed = max(b.pending-1, 0), b.failed+1
	if b.failed == 1 {
		b.due = append(b.due, jobs.DutyCatch)
	}
}

// callbacks is those that the batch has, of the ones that are due.
func (b *batch) callbacks() []jobs.Duty {
	var options map[string]any
	_ = json.Unmarshal(b.options, &options) // PHP writes no options as a list
	due := b.due
	if b.pending == 0 && (b.failed == 0 || options["allow_failures"] == true) {
		due = append(due, jobs.DutyThen)
	}
	if b.pending == 0 {
		due = append(due, jobs.DutyFinally)
	}
	return slices.DeleteFunc(due, func(callback jobs.Duty) bool {
		_, given := options[string(callback)].(string)
		return !given
	})
}

func (s *Session) countInBatch(outcome jobs.Outcome) error {
	var b batch
	open, err := s.one(lockBatch, []any{s.held.job.BatchID}, b.fields()...)
	if !open {
		return err
	}
	if outcome == jobs.Buried {
		b.countFailure(s.held.job.ID)
	} else {
		b.pending = max(b.pending-1, 0)
	}
	_, err = s.exec(updateBatch, b.update()...)
	for _, callback := range b.callbacks() {
		if err == nil {
			err = s.setJobNote(dutyNote(callback), 0)
		}
	}
	return err
}

// CallbacksOwed returns, in order, the callbacks of its batch that the held job has yet to run.
// A buried job is counted only now, once its own hooks have run, so that they come before the batch's.
func (s *Session) CallbacksOwed() (owed []jobs.Duty, err error) {
	err = s.underClaim(func() error {
		if s.held.written == jobs.Buried {
			if err := s.setJobNote(dutyNote(jobs.DutyBurial), dutyDone); err != nil {
				return err
			}
			if err := s.countInBatch(jobs.Buried); err != nil {
				return err
			}
		}
		noted, err := s.texts(`SELECT name`+fromNotes+`name LIKE ? AND turn >= 0`, jobNote(s.held.job.ID, dutyNote("%")))
		owed = slices.DeleteFunc([]jobs.Duty{jobs.DutyCatch, jobs.DutyThen, jobs.DutyFinally}, func(callback jobs.Duty) bool {
			return !slices.Contains(noted, jobNote(s.held.job.ID, dutyNote(callback)))
		})
		return err
	})
	return owed, err
}

// FinishBatch counts the members that have ended uncounted, as under a dead worker of the plugin's, or by
// an operator's hand. It returns a claim on one of them that owes the batch's callbacks, for anyone to adopt.
// It returns none while a member is unfinished or claimed, since that one's holder will see to the batch.
func (s *Store) FinishBatch(ctx context.Context, id uint64) (claims []Orphan, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		var b batch
		open, err := s.one(ctx, tx, lockBatch, []any{id}, b.fields()...)
		if !open {
			return err
		}
		var last uint64
		var busy bool
		_, err = s.one(ctx, tx, `SELECT COALESCE(MAX(j.id), 0), COALESCE(MAX(j.status IN ('pending', 'processing') OR NOT `+unclaimed+`), TRUE)
			FROM {jobs} j WHERE j.batch_id = ?`, []any{id}, &last, &busy)
		if err != nil || busy {
			return err
		}
		buried, err := s.ids(ctx, tx, `SELECT id FROM {jobs} WHERE batch_id = ? AND status = 'buried' ORDER BY id`, id)
		for _, member := range buried {
			b.countFailure(member)
		}
		b.pending = 0 // the rest have completed; the batch keeps no list of those
		if err == nil {
			_, err = s.exec(ctx, tx, updateBatch, b.update()...)
		}
		if err == nil {
			claims, err = s.leaveCallbacks(ctx, tx, last, b.callbacks())
		}
		return err
	})
	return claims, err
}

func (s *Store) leaveCallbacks(ctx context.Context, tx *sql.Tx, member uint64, callbacks []jobs.Duty) ([]Orphan, error) {
	for _, callback := range callbacks {
		if _, err := s.exec(ctx, tx, setNote, jobNote(member, dutyNote(callback)), 0); err != nil {
			return nil, err
		}
	}
	claim := Orphan{Owner: randomID(), Token: randomID(), JobID: member, Expiry: givenUpAt, HandedOver: true}
	_, err := s.exec(ctx, tx, `INSERT INTO {claims} (owner, token, job_id, attempt, expires_at) VALUES (?, ?, ?, 0, `+handedOver+`)`,
		claim.Owner, claim.Token, member)
	return []Orphan{claim}, err
}
