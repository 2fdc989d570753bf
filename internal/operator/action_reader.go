package operator

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/actions"
	"github.com/queuety-pool/queuety-pool/store"
)

// actionReader is the reader of Action Scheduler's tables.
type actionReader struct{ *store.Hooks }

// Pieces of SQL on {actions} a.
const (
	isNoMarker   = `a.hook <> '` + actions.MarkerHook + `'`
	actionStatus = `CASE a.status WHEN '` + actions.InProgress + `' THEN '` + Processing + `' WHEN '` + actions.Complete + `' THEN '` + Completed + `' ELSE a.status END`
	// A date that was never set is all zeros.
	lastAttempt = `IF(a.last_attempt_gmt > '1000-01-01', a.last_attempt_gmt, NULL)`
	lastMessage = `(SELECT message FROM {action_logs} l WHERE l.action_id = a.action_id ORDER BY log_id DESC LIMIT 1)`
)

// storedStatus is the reverse of actionStatus.
func storedStatus(status string) string {
	switch status {
	case Processing:
		return actions.InProgress
	case Completed:
		return actions.Complete
	}
	return status
}

func (r actionReader) backlog(ctx context.Context, _ []string) ([]QueueStatus, error) {
	q, now := QueueStatus{Queue: jobs.Actions.Name(), Source: jobs.Actions.Name()}, actions.Date(time.Now())
	_, err := r.DB.One(ctx, `SELECT COUNT(*), COALESCE(SUM(is_due AND is_free), 0), COALESCE(SUM(NOT is_due), 0),
		TIMESTAMPDIFF(SECOND, MIN(IF(is_due AND is_free AND due > '1000-01-01', due, NULL)), ?)
		FROM (SELECT scheduled_date_gmt AS due, scheduled_date_gmt <= ? AS is_due, claim_id = 0 AS is_free FROM {actions} a WHERE status = ? AND `+isNoMarker+`) waiting`,
		[]any{now, now, actions.Pending}, &q.Pending, &q.Claimable, &q.Delayed, &q.OldestS)
	if err != nil {
		return nil, err
	}
	return []QueueStatus{q}, nil
}

func (r actionReader) status(ctx context.Context, _ []string) ([]QueueStatus, error) {
	statuses, err := r.backlog(ctx, nil)
	if err != nil {
		return nil, err
	}
	const count = `(SELECT COUNT(*) FROM {actions} WHERE status = ?)`
	q := &statuses[0]
	_, err = r.DB.One(ctx, `SELECT `+count+`, `+count+`, `+count, []any{actions.InProgress, actions.Complete, actions.Failed}, &q.Processing, &q.Completed, &q.Failed)
	return statuses, err
}

func (r actionReader) list(ctx context.Context, _ []string, status string, limit int) ([]JobSummary, error) {
	where, args := isNoMarker, []any{}
	if status != "" {
		where, args = where+" AND a.status = ?", append(args, storedStatus(status))
	}
	return collect(ctx, r.DB, `SELECT action_id, hook, `+actionStatus+`, attempts, priority, COALESCE(scheduled_date_gmt, '') FROM {actions} a
		WHERE `+where+` ORDER BY action_id DESC LIMIT ?`, append(args, limit), func(j *JobSummary) []any {
		j.Queue, j.Source = jobs.Actions.Name(), jobs.Actions.Name()
		return []any{&j.ID, &j.Handler, &j.Status, &j.Attempts, &j.Priority, &j.CreatedAt}
	})
}

func (r actionReader) inspect(ctx context.Context, id uint64) (*Inspection, error) {
	j := Job{ID: id, Queue: jobs.Actions.Name(), Source: jobs.Actions.Name(), MaxAttempts: 1, Cost: 1}
	var lastTried, lastSaid *string
	found, err := r.DB.One(ctx, `SELECT hook, `+actionStatus+`, priority, attempts, COALESCE(scheduled_date_gmt, ''), `+lastAttempt+`, `+lastMessage+`,
		(SELECT NULLIF(slug, '') FROM {action_groups} g WHERE g.group_id = a.group_id), COALESCE(extended_args, args, '') FROM {actions} a WHERE action_id = ?`,
		[]any{id}, &j.Handler, &j.Status, &j.Priority, &j.Attempts, &j.AvailableAt, &lastTried, &lastSaid, &j.ActionGroup, &j.Payload)
	if err != nil || !found {
		return nil, err
	}
	switch j.Status {
	case Processing:
		j.ReservedAt = lastTried
	case Completed:
		j.CompletedAt = lastTried
	case Failed:
		j.FailedAt, j.Error = lastTried, lastSaid
	}
	logs, err := collect(ctx, r.DB, `SELECT COALESCE(log_date_gmt, ''), message FROM {action_logs} WHERE action_id = ? ORDER BY log_id`, []any{id},
		func(e *LogEntry) []any { return []any{&e.CreatedAt, &e.Event} })
	// Only its log says when an action was made.
	if j.CreatedAt = j.AvailableAt; len(logs) > 0 {
		j.CreatedAt = logs[0].CreatedAt
	}
	return &Inspection{Job: j, Logs: logs}, err
}

func (r actionReader) running(ctx context.Context, _ []string) ([]RunningJob, error) {
	return collect(ctx, r.DB, `SELECT action_id, hook, attempts FROM {actions} WHERE status = ? ORDER BY action_id LIMIT 300`,
		[]any{actions.InProgress}, func(j *RunningJob) []any {
			j.Source, j.Queue = jobs.Actions, jobs.Actions.Name()
			return []any{&j.ID, &j.Handler, &j.Attempt}
		})
}

func (r actionReader) burials(ctx context.Context, _ []string) ([]Burial, error) {
	return collect(ctx, r.DB, `SELECT action_id, hook, COALESCE(LEFT(`+lastMessage+`, 300), ''), COALESCE(TIMESTAMPDIFF(SECOND, `+lastAttempt+`, ?), 0)
		FROM (SELECT action_id, hook, last_attempt_gmt FROM {actions} WHERE status = ? ORDER BY last_attempt_gmt DESC, action_id DESC LIMIT ?) a
		ORDER BY last_attempt_gmt DESC, action_id DESC`, []any{actions.Date(time.Now()), actions.Failed, recentBurials}, func(b *Burial) []any {
		b.Source, b.Queue = jobs.Actions, jobs.Actions.Name()
		return []any{&b.ID, &b.Handler, &b.Error, &b.AgoS}
	})
}
