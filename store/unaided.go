package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// endOwners keeps the workflow or state machine of a buried job from waiting for it forever, when
// the plugin could not be loaded to do so. No compensation runs.
func (s *Session) endOwners(job *jobs.Job, message string) error {
	return withStorableText(func(storable func(string) string) error { return s.failOwners(job, storable(message)) })
}

func (s *Session) failOwners(job *jobs.Job, message string) error {
	if job.WorkflowID != 0 {
		return failWorkflow(s.exec, job.WorkflowID, job.ID, message)
	}
	var action struct {
		MachineID uint64 `json:"machine_id"`
	}
	if job.Handler == jobs.MachineHandler && json.Unmarshal(job.Payload, &action) == nil {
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
