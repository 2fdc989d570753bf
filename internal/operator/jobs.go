package operator

import (
	"context"
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// JobSummary is a job in a list. Here and below, a nil pointer is NULL.
type JobSummary struct {
	ID        uint64 `json:"id"`
	Queue     string `json:"queue"`
	Handler   string `json:"handler"`
	Status    string `json:"status"`
	Attempts  int64  `json:"attempts"`
	Priority  int64  `json:"priority"`
	CreatedAt string `json:"created_at"`
}

// List returns the newest jobs, of one status or of any.
func (o *Operator) List(ctx context.Context, queues []string, status string, limit int) ([]JobSummary, error) {
	where, args := queuety.InQueues(queues)
	if status != "" {
		where, args = where+" AND j.status = ?", append(args, status)
	}
	return collect(ctx, o.db, `SELECT id, queue, handler, status, attempts, priority, created_at FROM {jobs} j
		WHERE `+where+` ORDER BY id DESC LIMIT ?`, append(args, limit), func(j *JobSummary) []any {
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt}
	})
}

// Job is a job's whole row.
type Job struct {
	ID          uint64     `json:"id"`
	Queue       string     `json:"queue"`
	Handler     string     `json:"handler"`
	Status      string     `json:"status"`
	Priority    int64      `json:"priority"`
	Attempts    int64      `json:"attempts"`
	MaxAttempts int64      `json:"max_attempts"`
	CreatedAt   string     `json:"created_at"`
	AvailableAt string     `json:"available_at"`
	ReservedAt  *string    `json:"reserved_at"`
	CompletedAt *string    `json:"completed_at"`
	FailedAt    *string    `json:"failed_at"`
	WorkflowID  *uint64    `json:"workflow_id"`
	StepIndex   *int64     `json:"step_index"`
	DependsOn   *uint64    `json:"depends_on"`
	BatchID     *uint64    `json:"batch_id"`
	Group       *string    `json:"concurrency_group"`
	GroupLimit  *int64     `json:"concurrency_limit"`
	Cost        int64      `json:"cost_units"`
	Heartbeat   *MaybeJSON `json:"heartbeat_data"`
	Error       *string    `json:"error_message"`
	Payload     string     `json:"payload"`
}

// LogEntry is one of a job's log rows.
type LogEntry struct {
	CreatedAt    string     `json:"created_at"`
	Event        string     `json:"event"`
	Attempt      *int64     `json:"attempt"`
	DurationMS   *int64     `json:"duration_ms"`
	MemoryPeakKB *int64     `json:"memory_peak_kb"`
	ErrorClass   *string    `json:"error_class"`
	Error        *string    `json:"error_message"`
	Context      *MaybeJSON `json:"context"`
}

// Inspection is a job with its log.
type Inspection struct {
	Job
	Logs []LogEntry `json:"logs"`
}

// Inspect returns all that is stored of a job.
func (o *Operator) Inspect(ctx context.Context, id uint64) (Inspection, error) {
	var j Job
	found, err := o.db.One(ctx, `SELECT id, queue, handler, status, priority, attempts, max_attempts, created_at, available_at,
		reserved_at, completed_at, failed_at, workflow_id, step_index, depends_on, batch_id, concurrency_group,
		concurrency_limit, cost_units, heartbeat_data, error_message, payload FROM {jobs} WHERE id = ?`, []any{id},
		&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Priority, &j.Attempts, &j.MaxAttempts, &j.CreatedAt, &j.AvailableAt,
		&j.ReservedAt, &j.CompletedAt, &j.FailedAt, &j.WorkflowID, &j.StepIndex, &j.DependsOn, &j.BatchID, &j.Group,
		&j.GroupLimit, &j.Cost, &j.Heartbeat, &j.Error, &j.Payload)
	if err != nil {
		return Inspection{}, err
	}
	if !found {
		return Inspection{}, unknownJob(id)
	}
	logs, err := collect(ctx, o.db, `SELECT created_at, event, attempt, duration_ms, memory_peak_kb, error_class, error_message, context
		FROM {logs} WHERE job_id = ? ORDER BY id`, []any{id}, func(e *LogEntry) []any {
		return []any{&e.CreatedAt, &e.Event, &e.Attempt, &e.DurationMS, &e.MemoryPeakKB, &e.ErrorClass, &e.Error, &e.Context}
	})
	return Inspection{Job: j, Logs: logs}, err
}

// MaybeJSON is a column that is meant to hold JSON. Not every server or table enforces that.
type MaybeJSON string

// Value is a json.RawMessage, or else the text as a string.
func (m MaybeJSON) Value() any {
	if json.Valid([]byte(m)) {
		return json.RawMessage(m)
	}
	return string(m)
}

// MarshalJSON writes the Value.
func (m MaybeJSON) MarshalJSON() ([]byte, error) { return json.Marshal(m.Value()) }
