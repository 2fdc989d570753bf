package operator

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// queuetyReader is the reader of the plugin's tables.
type queuetyReader struct {
	db          *client.DB
	budgets     jobs.Budgets
	lacksClaims bool
}

func (r queuetyReader) list(ctx context.Context, queues []string, status string, limit int) ([]JobSummary, error) {
	where, args := queuety.InQueues(queues)
	if status != "" {
		where, args = where+" AND j.status = ?", append(args, status)
	}
	return collect(ctx, r.db, `SELECT id, queue, handler, status, attempts, priority, created_at FROM {jobs} j
		WHERE `+where+` ORDER BY id DESC LIMIT ?`, append(args, limit), func(j *JobSummary) []any {
		j.Source = jobs.Queuety.Name()
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt}
	})
}

func (r queuetyReader) inspect(ctx context.Context, id uint64) (*Inspection, error) {
	j := Job{Source: jobs.Queuety.Name()}
	found, err := r.db.One(ctx, `SELECT id, queue, handler, status, priority, attempts, max_attempts, created_at, available_at,
		reserved_at, completed_at, failed_at, workflow_id, step_index, depends_on, batch_id, concurrency_group,
		concurrency_limit, cost_units, heartbeat_data, error_message, payload FROM {jobs} WHERE id = ?`, []any{id},
		&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Priority, &j.Attempts, &j.MaxAttempts, &j.CreatedAt, &j.AvailableAt,
		&j.ReservedAt, &j.CompletedAt, &j.FailedAt, &j.WorkflowID, &j.StepIndex, &j.DependsOn, &j.BatchID, &j.Group,
		&j.GroupLimit, &j.Cost, &j.Heartbeat, &j.Error, &j.Payload)
	if err != nil || !found {
		return nil, err
	}
	logs, err := collect(ctx, r.db, `SELECT created_at, event, attempt, duration_ms, memory_peak_kb, error_class, error_message, context
		FROM {logs} WHERE job_id = ? ORDER BY id`, []any{id}, func(e *LogEntry) []any {
		return []any{&e.CreatedAt, &e.Event, &e.Attempt, &e.DurationMS, &e.MemoryPeakKB, &e.ErrorClass, &e.Error, &e.Context}
	})
	return &Inspection{Job: j, Logs: logs}, err
}

func (r queuetyReader) running(ctx context.Context, queues []string) ([]RunningJob, error) {
	ours, args := queuety.InQueues(queues)
	return collect(ctx, r.db, `SELECT id, queue, handler, attempts, IF(LENGTH(heartbeat_data) <= 1000, heartbeat_data, NULL)
		FROM {jobs} j FORCE INDEX (idx_status) WHERE status = 'processing' AND `+ours+` ORDER BY id LIMIT 300`, args, func(j *RunningJob) []any {
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Attempt, &j.Heartbeat}
	})
}

func (r queuetyReader) burials(ctx context.Context, queues []string) ([]Burial, error) {
	ours, args := queuety.InQueues(queues)
	return collect(ctx, r.db, `SELECT * FROM (SELECT COALESCE(job_id, 0) AS id, queue, handler, COALESCE(LEFT(error_message, 300), '') AS error_message,
		COALESCE(TIMESTAMPDIFF(SECOND, created_at, NOW()), 0) AS ago_s FROM {logs} FORCE INDEX (idx_event)
		WHERE event = 'buried' ORDER BY {logs}.id DESC LIMIT 200) j WHERE `+ours+` ORDER BY ago_s, id DESC LIMIT ?`, append(args, recentBurials), func(b *Burial) []any {
		return []any{&b.ID, &b.Queue, &b.Handler, &b.Error, &b.AgoS}
	})
}
