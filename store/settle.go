package store

import (
	"cmp"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// isOurRun holds for the row of a claim's own run. Another worker's run has more attempts, where an
// edit by hand may leave fewer. A job that got the id after the table was emptied was made later.
const isOurRun = `status = ? AND attempts <= ? AND created_at = ?`

// run is the arguments of isOurRun.
func (c *claim) run() []any { return []any{c.status(), c.job.Attempt, c.job.CreatedAt} }

// settle moves the held job's row, unless someone else has: an operator, or the plugin failing its workflow.
func (s *Session) settle(result *jobs.Result) (recorded bool, err error) {
	var matched int64
	move := func(set string, args ...any) (err error) {
		args = append(append(args, s.held.job.ID), s.held.run()...)
		matched, err = s.exec(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET `+set+` WHERE id = ? AND `+isOurRun, args...)
		return err
	}
	switch result.Outcome {
	case jobs.Completed:
		if s.held.written == jobs.Completed {
			return true, nil
		}
		err = move(`status = 'completed', completed_at = NOW()`)
	case jobs.Retried:
		err = move(`status = 'pending', reserved_at = NULL, error_message = NULL, available_at = NOW() + INTERVAL ? SECOND`, result.DelaySeconds)
	case jobs.Buried:
		err = withStorableText(func(storable func(string) string) error {
			return move(`status = 'buried', failed_at = NOW(), error_message = ?`, storable(result.Error))
		})
	case jobs.Released, jobs.Unstarted:
		err = move(`status = 'pending', reserved_at = NULL, attempts = GREATEST(attempts, 1) - 1`)
	default:
		return true, nil
	}
	switch {
	case err != nil || matched == 0:
	case result.Outcome == jobs.Unstarted:
		err = s.dropStartedRow(s.held.job)
	case result.Outcome == jobs.Released:
		_, err = s.countNote(refundsNote(s.held.job))
	}
	return matched > 0 || result.Written, err
}

func (s *Session) dropStartedRow(job *jobs.Job) error {
	var id uint64
	found, err := s.one(`SELECT id FROM {logs} FORCE INDEX (idx_job) WHERE job_id = ? AND event = 'started' ORDER BY id DESC LIMIT 1`,
		[]any{job.ID}, &id)
	if found {
		_, err = s.exec(`DELETE FROM {logs} WHERE id = ?`, id)
	}
	if dberr.Permanent(err) {
		return nil // a spare log row is no reason to keep the job from its refund
	}
	return err
}

// standsAs reports whether the held job's row shows the outcome.
func (s *Session) standsAs(outcome jobs.Outcome) (bool, error) {
	var status string
	var attempts int
	job := s.held.job
	if _, err := s.one(`SELECT status, attempts FROM {jobs} WHERE id = ?`, []any{job.ID}, &status, &attempts); err != nil {
		return false, err
	}
	if outcome == jobs.Completed || outcome == jobs.Buried {
		return status == string(outcome) && attempts <= job.Attempt, nil
	}
	return status != "processing" || attempts != job.Attempt, nil
}

// Record writes an outcome and log rows while the claim stays held, for the site's code that must
// follow them. A completed member of a batch is counted with it. An empty result only proves the claim.
func (s *Session) Record(result *jobs.Result) (progress Committed, err error) {
	next := randomID()
	err = s.transact(func() error {
		if s.doubt != nil {
			if _, resolved, err := s.resolve(result); err != nil || resolved && s.held != nil {
				return err
			}
		}
		if s.held == nil {
			return dberr.ErrClaimLost
		}
		if err := s.extend(s.held, result.Outcome); err != nil {
			return err
		}
		if result.Outcome == "" && len(result.Logs) == 0 {
			return s.commit()
		}
		if progress, err = s.record(result); err != nil {
			return err
		}
		// A new token marks this commit, should its reply be lost.
		if _, err := s.exec(`UPDATE {claims} SET token = ? WHERE owner = ?`, next, s.owner); err != nil {
			return err
		}
		successor := *s.held
		successor.token, successor.written = next, cmp.Or(result.Outcome, s.held.written)
		return s.commitClaim(doubt{next: &successor, recorded: true})
	})
	return progress, err
}

func (s *Session) record(result *jobs.Result) (progress Committed, err error) {
	if progress.Recorded, err = s.settle(result); err != nil {
		return progress, err
	}
	if !progress.Recorded {
		return progress, dberr.ErrClaimLost
	}
	var logs logRows
	logs.add(s.held, result.Logs...)
	if progress.Unlogged, err = s.insertLogs(logs, false); err != nil {
		return progress, err
	}
	newlyCompleted := result.Outcome == jobs.Completed && s.held.written != jobs.Completed
	if newlyCompleted && s.held.job.BatchID != 0 {
		err = s.countInBatch(jobs.Completed)
	}
	return progress, err
}

// Renew extends the lease. It writes nothing else, so that a lock on any other table cannot cost the claim.
func (s *Session) Renew() error {
	return s.underClaim(func() error { return nil })
}

// Touch moves the held job's reserved_at, which keeps the plugin's stale sweep away.
func (s *Session) Touch() error {
	return s.transact(func() error {
		if s.held == nil {
			return nil
		}
		// A handler may hold its own row in an open transaction, and that must not stall the lease.
		id := s.held.job.ID
		free, err := s.one(`SELECT 1 FROM {jobs} FORCE INDEX (PRIMARY) WHERE id = ? AND status = 'processing' AND `+isOurRun+` FOR UPDATE SKIP LOCKED`,
			append([]any{id}, s.held.run()...), new(int))
		if free {
			_, err = s.exec(`UPDATE {jobs} SET reserved_at = NOW() WHERE id = ?`, id)
		}
		if err != nil {
			return err
		}
		return s.commit()
	})
}

// extend renews a claim, or the one that a commit in doubt may have put in its place.
func (s *Session) extend(c *claim, outcome jobs.Outcome) error {
	successor := c.token
	if s.doubt != nil && s.doubt.next != nil {
		successor = s.doubt.next.token
	}
	matched, err := s.exec(`UPDATE {claims} SET expires_at = `+leaseEnd+`, outcome = COALESCE(?, outcome)
		WHERE owner = ? AND token IN (?, ?)`, s.store.lease.Expiry().Microseconds(), orNull(string(outcome)), s.owner, c.token, successor)
	if err == nil && matched == 0 {
		return dberr.ErrClaimLost
	}
	return err
}
