package store

import (
	"cmp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/dberr"
	"github.com/queuety-pool/queuety-pool/internal/model"
)

// settle moves the held job's row, unless someone else has: an operator, or the plugin failing its workflow.
func (s *Session) settle(result *model.Result) (recorded bool, err error) {
	var set string
	var args []any
	switch result.Outcome {
	case model.Completed:
		if s.held.written == model.Completed {
			return true, nil
		}
		set = `status = 'completed', completed_at = NOW()`
	case model.Retried:
		set = `status = 'pending', reserved_at = NULL, error_message = NULL, available_at = NOW() + INTERVAL ? SECOND`
		args = []any{result.DelaySeconds}
	case model.Buried:
		set = `status = 'buried', failed_at = NOW(), error_message = ?`
		args = []any{model.CleanText(result.Error, model.MaxErrorText)}
	case model.Released, model.Unstarted:
		set = `status = 'pending', reserved_at = NULL, attempts = GREATEST(attempts, 1) - 1`
	default:
		return true, nil
	}
	job := s.held.job
	matched, err := s.exec(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET `+set+` WHERE id = ? AND status = ? AND attempts = ?`,
		append(args, job.ID, s.held.status(), job.Attempt)...)
	if err == nil && matched > 0 && result.Outcome == model.Unstarted {
		err = s.dropStartedRow(job)
	}
	return matched > 0 || result.Written, err
}

func (s *Session) dropStartedRow(job *model.Job) error {
	var id uint64
	found, err := s.one(`SELECT id FROM {logs} FORCE INDEX (idx_job) WHERE job_id = ? AND event = 'started' ORDER BY id DESC LIMIT 1`,
		[]any{job.ID}, &id)
	if found {
		_, err = s.exec(`DELETE FROM {logs} WHERE id = ?`, id)
	}
	return err
}

// standsAs reports whether the held job's row shows the outcome.
func (s *Session) standsAs(outcome model.Outcome) (bool, error) {
	var status string
	var attempts int
	job := s.held.job
	if _, err := s.one(`SELECT status, attempts FROM {jobs} WHERE id = ?`, []any{job.ID}, &status, &attempts); err != nil {
		return false, err
	}
	if outcome == model.Completed || outcome == model.Buried {
		return status == string(outcome) && attempts == job.Attempt, nil
	}
	return status != "processing" || attempts != job.Attempt, nil
}

// Record writes an outcome and log rows while the claim stays held, for the plugin's hooks that
// must follow them. With an empty result it only proves the claim.
func (s *Session) Record(result *model.Result) error {
	next := randomID()
	return s.transact(func() error {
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
		recorded, err := s.settle(result)
		if err != nil {
			return err
		}
		if !recorded {
			return dberr.ErrClaimLost
		}
		var logs logRows
		logs.add(s.held, result.Logs...)
		if err := s.insertLogs(logs); err != nil {
			return err
		}
		// A new token marks this commit, should its reply be lost.
		if _, err := s.exec(`UPDATE {claims} SET token = ? WHERE owner = ?`, next, s.owner); err != nil {
			return err
		}
		successor := &claim{job: s.held.job, token: next, context: s.held.context, written: cmp.Or(result.Outcome, s.held.written)}
		return s.commitClaim(doubt{next: successor, recorded: true})
	})
}

// Renew extends the lease, and moves reserved_at with it for the plugin's stale sweep.
func (s *Session) Renew() error {
	return s.transact(func() error {
		if s.held == nil {
			return dberr.ErrClaimLost
		}
		if err := s.extend(s.held, ""); err != nil {
			return err
		}
		// A handler may hold its own row in an open transaction, and that must not stall the lease.
		job := s.held.job
		free, err := s.one(`SELECT 1 FROM {jobs} FORCE INDEX (PRIMARY) WHERE id = ? AND status = 'processing' AND attempts = ?
			FOR UPDATE SKIP LOCKED`, []any{job.ID, job.Attempt}, new(int))
		if free {
			_, err = s.exec(`UPDATE {jobs} SET reserved_at = NOW() WHERE id = ?`, job.ID)
		}
		if err != nil {
			return err
		}
		return s.commit()
	})
}

// extend renews a claim, or the one that a commit in doubt may have put in its place.
func (s *Session) extend(c *claim, outcome model.Outcome) error {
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

// logRows is the arguments of an insert into the logs table.
type logRows []any

const logColumns = 13

func (l *logRows) add(c *claim, rows ...model.LogRow) {
	for _, row := range rows {
		context := c.context
		if row.Skipped {
			context = `{"skipped":true}`
			if len(c.context) > len("{}") {
				context = `{"skipped":true,` + c.context[1:]
			}
		}
		*l = append(*l, c.job.ID, orNull(c.job.WorkflowID), c.job.StepIndex, c.job.Handler, c.job.Queue,
			row.Event, row.Attempt, row.DurationMS, row.MemoryPeakKB,
			orNull(model.CleanText(row.ErrorMessage, model.MaxErrorText)), orNull(model.CleanText(row.ErrorClass, 255)),
			orNull(model.CleanText(row.ErrorTrace, model.MaxErrorText)), orNull(context))
	}
}

var logValues = ",(" + placeholders(logColumns) + ")"

func (s *Session) insertLogs(logs logRows) error {
	if len(logs) == 0 {
		return nil
	}
	_, err := s.exec(`INSERT INTO {logs} (job_id, workflow_id, step_index, handler, queue, event, attempt, duration_ms,
		memory_peak_kb, error_message, error_class, error_trace, context) VALUES `+
		strings.Repeat(logValues, len(logs)/logColumns)[1:], logs...)
	return err
}
