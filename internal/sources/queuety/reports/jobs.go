package reports

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// ofLastFailure is a column of the log row of an unfinished job's last failure. The plugin clears the error of a job that it retries.
func ofLastFailure(column string) string {
	return `IF(j.attempts > 0 AND j.status IN ('pending', 'processing'), (SELECT l.` + column + ` FROM {logs} l FORCE INDEX (idx_job)
		WHERE l.job_id = j.id AND l.event IN ('failed', 'buried') ORDER BY l.id DESC LIMIT 1), NULL)`
}

const isGivenUp = `j.status IN ('buried', 'failed')`

// stamp is on {jobs} j. It leaves a waiting job's times out, or one that keeps snoozing could never be cancelled.
// The time of its end is there since the plugin's own retry begins the attempts again.
const stamp = `CRC32(CONCAT_WS(' ', j.attempts, CASE WHEN ` + isGivenUp + ` THEN j.failed_at WHEN j.status = 'completed' THEN j.completed_at END))`

func (r Jobs) table() report.Table {
	failedAt := `IF(` + isGivenUp + `, j.failed_at, ` + ofLastFailure("created_at") + `)`
	return report.Table{
		DB: r.db, Source: names.Queuety, From: "{jobs} j",
		ID: "j.id", Queue: "j.queue", Handler: "j.handler", Status: "j.status", Attempts: "j.attempts", Priority: "j.priority", CreatedAt: "j.created_at",
		Error:     `IF(` + isGivenUp + `, ` + report.AnyText("COALESCE(j.error_message, '')") + `, ` + report.AnyText(ofLastFailure("error_message")) + `)`,
		TouchedAt: `COALESCE(CASE j.status WHEN 'completed' THEN j.completed_at WHEN 'processing' THEN j.reserved_at ELSE ` + failedAt + ` END, j.created_at)`,
		FailedAt:  failedAt, Stamp: stamp, Payload: "j.payload",
		MayRetry: `(j.workflow_id IS NULL OR (SELECT w.status FROM {workflows} w WHERE w.id = j.workflow_id AND w.status IN ('` + strings.Join(endedWorkflows, "', '") + `')) IS NULL)`,
	}
}

func (r Jobs) matching(ctx context.Context, f report.Filter) (m report.Matches, err error) {
	var now time.Time
	if f.Since.Ago != 0 || f.Until.Ago != 0 {
		now, err = report.DatabaseNow(ctx, r.db) // its clock stamps these rows
	}
	m = r.table().Matching(f, now)
	if len(f.Statuses) == 1 && f.Statuses[0] != report.Canceled {
		m.ByIndex.AddIn("j.status", f.Statuses)
	}
	if f.AsksOfError() {
		m.Where.Add("j.status IN ('pending', 'processing', 'failed', 'buried')")
	}
	m.WithStatus("j.status", f.Statuses)
	m.Where.AddIn("j.queue", f.Queues)
	return m, err
}

// Page lists the newest first.
func (r Jobs) Page(ctx context.Context, f report.Filter, below uint64, limit int) ([]report.JobSummary, uint64, error) {
	m, err := r.matching(ctx, f)
	if err != nil {
		return nil, 0, err
	}
	return m.Page(ctx, below, limit)
}

// States says how the newest of those that match stand.
func (r Jobs) States(ctx context.Context, f report.Filter, limit int) (report.States, error) {
	m, err := r.matching(ctx, f)
	if err != nil {
		return nil, err
	}
	return m.States(ctx, limit)
}

// Failures groups those that have been given up.
func (r Jobs) Failures(ctx context.Context, f report.Filter) ([]report.FailureGroup, bool, error) {
	f.Statuses = []string{report.Buried}
	m, err := r.matching(ctx, f)
	if err != nil {
		return nil, false, err
	}
	return m.Groups(ctx, report.Buried)
}

// Inspect is nil if there is no such job.
func (r Jobs) Inspect(ctx context.Context, id uint64) (*report.Inspection, error) {
	j := report.Job{Source: names.Queuety.Name()}
	found, err := r.db.One(ctx, `SELECT id, queue, handler, status, priority, attempts, max_attempts, created_at, available_at,
		reserved_at, completed_at, failed_at, workflow_id, step_index, depends_on, batch_id, concurrency_group,
		concurrency_limit, cost_units, heartbeat_data, error_message, payload, `+stamp+` FROM {jobs} j WHERE id = ?`, []any{id},
		&j.ID, &j.Queue, &j.Handler, &j.Status, &j.Priority, &j.Attempts, &j.MaxAttempts, &j.CreatedAt, &j.AvailableAt,
		&j.ReservedAt, &j.CompletedAt, &j.FailedAt, &j.WorkflowID, &j.StepIndex, &j.DependsOn, &j.BatchID, &j.Group,
		&j.GroupLimit, &j.Cost, &j.Heartbeat, &j.Error, &j.Payload, &j.Stamp)
	if err != nil || !found {
		return nil, err
	}
	j.UniqueKey, err = jobclaims.KeyOf(ctx, r.db, id)
	if err != nil {
		return nil, err
	}
	logs, err := report.Collect(ctx, r.db, `SELECT created_at, event, attempt, duration_ms, memory_peak_kb, error_class, error_message, context, error_trace
		FROM {logs} WHERE job_id = ? ORDER BY id`, []any{id}, func(e *report.LogEntry) []any {
		return []any{&e.CreatedAt, &e.Event, &e.Attempt, &e.DurationMS, &e.MemoryPeakKB, &e.ErrorClass, &e.Error, &e.Context, &e.Trace}
	})
	return &report.Inspection{Job: j, Logs: logs}, err
}

// Running lists the first of those that are.
func (r Jobs) Running(ctx context.Context, queues []string) ([]report.RunningJob, error) {
	ours, args := jobtable.InQueues(queues)
	return report.Collect(ctx, r.db, `SELECT j.id, j.queue, j.handler, j.attempts, IF(LENGTH(j.heartbeat_data) <= 2048, j.heartbeat_data, NULL),
		GREATEST(TIMESTAMPDIFF(SECOND, l.created_at, NOW()), 0), l.context
		FROM {jobs} j FORCE INDEX (idx_status) LEFT JOIN {logs} l ON l.id =
			(SELECT s.id FROM {logs} s FORCE INDEX (idx_job) WHERE s.job_id = j.id AND s.event = 'started' ORDER BY s.id DESC LIMIT 1)
		WHERE j.status = 'processing' AND `+ours+` ORDER BY j.id LIMIT 300`, args, func(j *report.RunningJob) []any {
		j.Source = names.Queuety
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Attempt, &j.Heartbeat, &j.ForS, &j.Context}
	})
}

// Buried counts those that have been given up.
func (r Jobs) Buried(ctx context.Context, queues []string) (buried report.BuriedNow, err error) {
	ours, args := jobtable.InQueues(queues)
	buriedJobs := `{jobs} j WHERE j.status = 'buried' AND ` + ours
	if _, err := r.db.One(ctx, `SELECT COUNT(*) FROM `+buriedJobs, args, &buried.Total); err != nil || buried.Total == 0 {
		return buried, err
	}
	buried.Latest, err = report.Collect(ctx, r.db, fmt.Sprintf(`SELECT id, queue, handler, COALESCE(TIMESTAMPDIFF(SECOND, failed_at, NOW()), 0)
		FROM %s ORDER BY failed_at DESC, id DESC LIMIT %d`, buriedJobs, report.LatestBurials), args, func(b *report.Burial) []any {
		b.Source = names.Queuety
		return []any{&b.ID, &b.Queue, &b.Handler, &b.AgoS}
	})
	return buried, err
}
