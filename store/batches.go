package store

import (
	"encoding/json"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// batch is a row of the plugin's batches table that is not finished.
type batch struct {
	pending, failed int
	failedIDs       []uint64
	options         map[string]any
}

// countInBatch counts the held job in its batch as the plugin would, and notes the callbacks that this
// makes due. The plugin counts in a transaction of its own, which a death could part from either.
func (s *Session) countInBatch(outcome model.Outcome) error {
	job := s.held.job
	b, err := s.lockBatch(job.BatchID)
	failure := outcome == model.Buried
	if b == nil || (failure && slices.Contains(b.failedIDs, job.ID)) {
		return err
	}
	b.pending = max(b.pending-1, 0)
	if failure {
		b.failed, b.failedIDs = b.failed+1, append(b.failedIDs, job.ID)
	}
	failedIDs, _ := json.Marshal(b.failedIDs)
	_, err = s.exec(`UPDATE {batches} SET pending_jobs = ?, failed_jobs = ?, failed_job_ids = ?, finished_at = IF(?, NOW(), NULL) WHERE id = ?`,
		b.pending, b.failed, string(failedIDs), b.pending == 0, job.BatchID)
	for _, callback := range b.callbacksDue(failure) {
		if err == nil {
			err = s.setJobNote(dutyNote(callback), 0)
		}
	}
	return err
}

func (s *Session) lockBatch(id uint64) (*batch, error) {
	b := &batch{failedIDs: []uint64{}}
	var failedIDs, options []byte
	open, err := s.one(`SELECT pending_jobs, failed_jobs, failed_job_ids, options FROM {batches} WHERE id = ? AND finished_at IS NULL FOR UPDATE`,
		[]any{id}, &b.pending, &b.failed, &failedIDs, &options)
	if !open {
		return nil, err
	}
	// Like the plugin, take what does not decode for empty. PHP writes no options as a list.
	_, _ = json.Unmarshal(failedIDs, &b.failedIDs), json.Unmarshal(options, &b.options)
	return b, nil
}

// callbacksDue is those that the batch has, of the ones that the count just made calls for.
func (b *batch) callbacksDue(countedFailure bool) (due []model.Duty) {
	finished := b.pending == 0
	for callback, calledFor := range map[model.Duty]bool{
		model.DutyCatch:   countedFailure && b.failed == 1,
		model.DutyThen:    finished && (b.failed == 0 || b.options["allow_failures"] == true),
		model.DutyFinally: finished,
	} {
		if _, given := b.options[string(callback)].(string); given && calledFor {
			due = append(due, callback)
		}
	}
	return due
}

// CallbacksOwed returns, in order, the callbacks of its batch that the held job has yet to run.
// A buried job is counted only now, once its own hooks have run, so that they come before the batch's.
func (s *Session) CallbacksOwed() (owed []model.Duty, err error) {
	err = s.underClaim(func() error {
		if s.held.written == model.Buried {
			if err := s.setJobNote(dutyNote(model.DutyBurial), dutyDone); err != nil {
				return err
			}
			if err := s.countInBatch(model.Buried); err != nil {
				return err
			}
		}
		noted, err := s.texts(`SELECT name`+fromNotes+`name LIKE ? AND turn >= 0`, jobNote(s.held.job.ID, dutyNote("%")))
		owed = slices.DeleteFunc([]model.Duty{model.DutyCatch, model.DutyThen, model.DutyFinally}, func(callback model.Duty) bool {
			return !slices.Contains(noted, jobNote(s.held.job.ID, dutyNote(callback)))
		})
		return err
	})
	return owed, err
}
