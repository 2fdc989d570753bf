package reports

import (
	"context"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Actions is the source.Reports of Action Scheduler's tables.
type Actions struct{ ofSource }

// Pieces of SQL on {actions} a.
const (
	isNoMarker   = `a.hook <> '` + actions.MarkerHook + `'`
	actionStatus = `CASE a.status WHEN '` + actions.InProgress + `' THEN '` + report.Processing + `' WHEN '` + actions.Complete + `' THEN '` + report.Completed + `' ELSE a.status END`
	// A date that was never set is all zeros.
	lastAttempt = `IF(a.last_attempt_gmt > '1000-01-01', a.last_attempt_gmt, NULL)`
	// A remark may follow the cause of a failure, as when a series is stopped. In any language, only the cause has a colon.
	lastMessage = `(SELECT message FROM {action_logs} l WHERE l.action_id = a.action_id
		ORDER BY l.log_date_gmt >= a.last_attempt_gmt AND l.message LIKE '%:%' DESC, log_id DESC LIMIT 1)`
	// A pool keeps moving the time of the last attempt, so only the log says when it began.
	startedAt = `COALESCE((SELECT log_date_gmt FROM {action_logs} l WHERE l.action_id = a.action_id AND l.message LIKE '% queuety-pool'
		AND a.claim_id IN (SELECT action_claim FROM {hook_claims}) ORDER BY log_id DESC LIMIT 1), ` + lastAttempt + `)`
	arguments = `COALESCE(a.extended_args, a.args, '')`
	// isNotInPool takes the site's id and the source.
	isNotInPool = `a.action_id NOT IN (SELECT job_id FROM {hook_claims} WHERE blog = ? AND source = ?)`
	// IdleAction.php checks the same stamp under the row's lock.
	actionStamp = `CRC32(CONCAT_WS(' ', a.attempts, a.scheduled_date_gmt))`
)

// storedStatus is the reverse of actionStatus.
func storedStatus(status string) string {
	switch status {
	case report.Processing:
		return actions.InProgress
	case report.Completed:
		return actions.Complete
	}
	return strings.ToLower(strings.TrimSpace(status))
}

// Backlog counts the pending jobs.
func (r Actions) Backlog(ctx context.Context, _ []string) ([]report.QueueStatus, error) {
	paused, err := r.Pauses().Read(ctx)
	if err != nil {
		return nil, err
	}
	q, now := report.QueueStatus{Queue: names.Actions.Name(), Source: names.Actions.Name()}, actions.Date(time.Now())
	q.NotePauses(paused)
	unpaused, pauseArgs := actions.Unpaused(paused)
	_, err = r.db.One(ctx, `SELECT COUNT(*), COALESCE(SUM(is_due AND is_free), 0), COALESCE(SUM(NOT is_due), 0),
		TIMESTAMPDIFF(SECOND, MIN(IF(is_due AND is_free AND due > '1000-01-01', due, NULL)), ?), COALESCE(MIN(IF(is_due AND is_free, action_id, NULL)), 0)
		FROM (SELECT action_id, scheduled_date_gmt AS due, `+actions.IsDue+` AS is_due, (`+actions.IsUnclaimed+` AND `+unpaused+`) AS is_free
			FROM {actions} a WHERE status = '`+actions.Pending+`' AND `+isNoMarker+`) waiting`,
		append([]any{now, now}, pauseArgs...), &q.Pending, &q.Claimable, &q.Delayed, &q.OldestS, &q.WaitingID)
	if err != nil {
		return nil, err
	}
	return []report.QueueStatus{q}, nil
}

// Overdue first looks at the start of an index.
func (r Actions) Overdue(ctx context.Context, late time.Duration) ([]report.QueueStatus, error) {
	hasOld, err := r.db.One(ctx, `SELECT 1 FROM {actions} a WHERE status = '`+actions.Pending+`' AND `+actions.IsDue+` AND `+isNoMarker+` ORDER BY scheduled_date_gmt LIMIT 1`,
		[]any{actions.Date(time.Now().Add(-late))}, new(int))
	if err != nil || !hasOld {
		return nil, err
	}
	return r.Backlog(ctx, nil)
}

// Count counts the jobs of each queue. It reads every row's index entry.
func (r Actions) Count(ctx context.Context, _ []string) ([]report.QueueStatus, error) {
	statuses, err := r.Backlog(ctx, nil)
	if err != nil {
		return nil, err
	}
	const count = `(SELECT COUNT(*) FROM {actions} WHERE status = ?)`
	q := &statuses[0]
	_, err = r.db.One(ctx, `SELECT `+count+`, `+count+`, `+count, []any{actions.InProgress, actions.Complete, actions.Failed}, &q.Processing, &q.Completed, &q.Failed)
	return statuses, err
}

func (r Actions) matching(f report.Filter) report.Matches {
	m := report.Table{
		DB: r.db, Source: names.Actions, From: "{actions} a",
		ID: "a.action_id", Handler: "a.hook", Status: actionStatus, Attempts: "a.attempts", Priority: "a.priority", Stamp: actionStamp, Payload: arguments,
		CreatedAt: `COALESCE(a.scheduled_date_gmt, '')`,
		TouchedAt: `COALESCE(` + lastAttempt + `, a.scheduled_date_gmt)`,
		Error:     `IF(a.status = '` + actions.Failed + `', ` + report.AnyText("COALESCE("+lastMessage+", '')") + `, NULL)`,
		FailedAt:  `IF(a.status = '` + actions.Failed + `', ` + lastAttempt + `, NULL)`,
	}.Matching(f, time.Now())
	var stored []string
	for _, status := range f.Statuses {
		stored = append(stored, storedStatus(status))
	}
	if f.AsksOfError() {
		m.Where.Add("a.status = ?", actions.Failed)
	}
	m.Where.Add(isNoMarker)
	m.WithStatus("a.status", stored)
	return m
}

// Page lists the newest first.
func (r Actions) Page(ctx context.Context, f report.Filter, below uint64, limit int) ([]report.JobSummary, uint64, error) {
	return r.matching(f).Page(ctx, below, limit)
}

// States says how the newest of those that match stand.
func (r Actions) States(ctx context.Context, f report.Filter, limit int) (report.States, error) {
	return r.matching(f).States(ctx, limit)
}

// Failures groups those that have been given up. One that a pool still holds may be about to be retried.
func (r Actions) Failures(ctx context.Context, f report.Filter) ([]report.FailureGroup, bool, error) {
	f.Statuses = []string{report.Failed}
	m := r.matching(f)
	m.Where.Add(isNotInPool, r.db.WordPress.Blog, string(names.Actions))
	return m.Groups(ctx, report.Failed)
}

// Inspect is nil if there is no such job.
func (r Actions) Inspect(ctx context.Context, id uint64) (*report.Inspection, error) {
	j := report.Job{ID: id, Queue: names.Actions.Name(), Source: names.Actions.Name(), MaxAttempts: 1, Cost: 1}
	var lastTried, started, lastSaid *string
	found, err := r.db.One(ctx, `SELECT hook, `+actionStatus+`, priority, attempts, COALESCE(scheduled_date_gmt, ''), `+lastAttempt+`, `+startedAt+`, `+lastMessage+`,
		(SELECT NULLIF(slug, '') FROM {action_groups} g WHERE g.group_id = a.group_id), `+arguments+`, `+actionStamp+`
		FROM {actions} a WHERE action_id = ?`,
		[]any{id}, &j.Handler, &j.Status, &j.Priority, &j.Attempts, &j.AvailableAt, &lastTried, &started, &lastSaid, &j.ActionGroup, &j.Payload, &j.Stamp)
	if err != nil || !found {
		return nil, err
	}
	switch j.Status {
	case report.Processing:
		j.ReservedAt = started
	case report.Completed:
		j.CompletedAt = lastTried
	case report.Failed:
		j.FailedAt, j.Error = lastTried, lastSaid
	}
	logs, err := report.Collect(ctx, r.db, `SELECT COALESCE(log_date_gmt, ''), message FROM {action_logs} WHERE action_id = ? ORDER BY log_id`, []any{id},
		func(e *report.LogEntry) []any { return []any{&e.CreatedAt, &e.Event} })
	// Only its log says when an action was made.
	j.CreatedAt = j.AvailableAt
	if len(logs) > 0 {
		j.CreatedAt = logs[0].CreatedAt
	}
	if err != nil {
		return nil, err
	}
	inspection := &report.Inspection{Job: j, Logs: logs}
	_, noted, err := notedFailures(ctx, r.db, jobs.Ref{Source: names.Actions, ID: id})
	if len(noted) == 0 || j.Status == report.Completed {
		return inspection, err
	}
	last := noted[len(noted)-1]
	if hasFailedSince := j.FailedAt != nil && *j.FailedAt > last.CreatedAt; !hasFailedSince { // under one of the site's own runners
		inspection.LastFailure = last.Failure()
	}
	return inspection, err
}

// Running lists the first of those that are.
func (r Actions) Running(ctx context.Context, _ []string) ([]report.RunningJob, error) {
	return report.Collect(ctx, r.db, `SELECT action_id, hook, attempts, GREATEST(TIMESTAMPDIFF(SECOND, `+startedAt+`, ?), 0),
		(SELECT pool FROM {hook_claims} c WHERE c.blog = ? AND c.source = ? AND c.job_id = a.action_id LIMIT 1)
		FROM {actions} a WHERE status = ? ORDER BY action_id LIMIT 300`,
		[]any{actions.Date(time.Now()), r.db.WordPress.Blog, string(names.Actions), actions.InProgress}, func(j *report.RunningJob) []any {
			j.Source, j.Queue = names.Actions, names.Actions.Name()
			return []any{&j.ID, &j.Handler, &j.Attempt, &j.ForS, &j.Pool}
		})
}

// Buried counts those that have been given up.
func (r Actions) Buried(ctx context.Context, _ []string) (buried report.BuriedNow, err error) {
	if _, err := r.db.One(ctx, `SELECT COUNT(*) FROM {actions} WHERE status = ?`, []any{actions.Failed}, &buried.Total); err != nil || buried.Total == 0 {
		return buried, err
	}
	buried.Latest, err = report.Collect(ctx, r.db, `SELECT action_id, hook, COALESCE(TIMESTAMPDIFF(SECOND, `+lastAttempt+`, ?), 0)
		FROM (SELECT action_id, hook, last_attempt_gmt FROM {actions} WHERE status = ? ORDER BY last_attempt_gmt DESC, action_id DESC LIMIT ?) a
		ORDER BY last_attempt_gmt DESC, action_id DESC`, []any{actions.Date(time.Now()), actions.Failed, report.LatestBurials}, func(b *report.Burial) []any {
		b.Source, b.Queue = names.Actions, names.Actions.Name()
		return []any{&b.ID, &b.Handler, &b.AgoS}
	})
	return buried, err
}
