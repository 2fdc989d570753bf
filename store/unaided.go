package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// endOwners keeps the batch, workflow or state machine of a buried job from waiting for it forever,
// when the plugin could not be loaded to do so. No callback or compensation runs.
func (s *Session) endOwners(job *model.Job, message string) error {
	message = model.CleanText(message, model.MaxErrorText)
	if job.BatchID != 0 {
		// Assignments apply from left to right, so finished_at sees the new count.
		if _, err := s.exec(`UPDATE {batches} SET pending_jobs = GREATEST(pending_jobs, 1) - 1, failed_jobs = failed_jobs + 1,
			failed_job_ids = JSON_ARRAY_APPEND(failed_job_ids, '$', CAST(? AS UNSIGNED)), finished_at = IF(pending_jobs = 0, NOW(), NULL)
			WHERE id = ? AND finished_at IS NULL AND NOT JSON_CONTAINS(failed_job_ids, CAST(? AS CHAR))`,
			job.ID, job.BatchID, job.ID); err != nil {
			return err
		}
	}
	if job.WorkflowID != 0 {
		return failWorkflow(s.exec, job.WorkflowID, job.ID, message)
	}
	var action struct {
		MachineID uint64 `json:"machine_id"`
	}
	if job.Handler == model.MachineHandler && json.Unmarshal(job.Payload, &action) == nil {
		_, err := s.exec(`UPDATE {state_machines} SET status = 'failed', failed_at = NOW(), error_message = ?
			WHERE id = ? AND status NOT IN ('completed', 'cancelled', 'failed')`, message, action.MachineID)
		return err
	}
	return nil
}

// FailWorkflow fails a workflow without the plugin, and so without its compensation.
func (s *Store) FailWorkflow(ctx context.Context, id uint64, message string) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		return failWorkflow(func(query string, args ...any) (int64, error) { return s.exec(ctx, tx, query, args...) }, id, 0, message)
	})
}

func failWorkflow(exec func(string, ...any) (int64, error), id, jobID uint64, message string) error {
	matched, err := exec(`UPDATE {workflows} SET status = 'failed', failed_at = NOW(), error_message = ?
		WHERE id = ? AND status NOT IN ('completed', 'cancelled', 'failed')`, message, id)
	if matched == 0 {
		return err
	}
	if _, err := exec(`INSERT INTO {logs} (job_id, workflow_id, handler, event, error_message) VALUES (?, ?, '', 'workflow_failed', ?)`,
		jobID, id, message); err != nil {
		return err
	}
	_, err = exec(`UPDATE {jobs} FORCE INDEX (idx_workflow) SET status = 'buried', failed_at = NOW(), error_message = ?
		WHERE workflow_id = ? AND status IN ('pending', 'processing')`, message, id)
	return err
}
