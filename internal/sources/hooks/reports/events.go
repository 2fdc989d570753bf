package reports

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Events is the source.Reports of WP-Cron. A pending event is in the option, and a running one has a pool's claim.
// Of one that has ended, only a failure is stored, by the pool that ran it.
type Events struct {
	ofSource
	// passedOver may be nil. Its events are not listed, and count as delayed, since they wait for their site to have other work.
	passedOver func(hook string) bool
}

func (r Events) isPassedOver(hook string) bool { return r.passedOver != nil && r.passedOver(hook) }

// read leaves an event out of the pending ones from the moment that it is claimed.
func (r Events) read(ctx context.Context) (pending []cron.Event, running []report.RunningJob, err error) {
	running, err = r.Running(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	option, err := cron.Read(ctx, r.db)
	return slices.DeleteFunc(option.Events, func(event cron.Event) bool {
		return slices.ContainsFunc(running, func(job report.RunningJob) bool { return job.ID == event.ID })
	}), running, err
}

// Running lists the first of those that are.
func (r Events) Running(ctx context.Context, _ []string) ([]report.RunningJob, error) {
	return report.Collect(ctx, r.db, `SELECT c.job_id, c.hook, c.pool, COALESCE(e.earlier_attempts, 0) + 1, GREATEST(TIMESTAMPDIFF(SECOND, e.started_at, ?), 0)
		FROM {hook_claims} c LEFT JOIN {hook_events} e USING (blog, job_id) WHERE c.blog = ? AND c.source = ? AND c.job_id <> ? ORDER BY c.line, c.place`,
		[]any{report.DateTime(time.Now()), r.db.WordPress.Blog, string(names.Cron), hookjob.SweepID}, func(j *report.RunningJob) []any {
			j.Source, j.Queue = names.Cron, names.Cron.Name()
			return []any{&j.ID, &j.Handler, &j.Pool, &j.Attempt, &j.ForS}
		})
}

// Backlog counts the pending jobs.
func (r Events) Backlog(ctx context.Context, _ []string) ([]report.QueueStatus, error) {
	pending, running, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	paused, err := r.Pauses().Read(ctx)
	q := report.QueueStatus{Queue: names.Cron.Name(), Source: names.Cron.Name(), Pending: int64(len(pending)), Processing: int64(len(running))}
	q.NotePauses(paused)
	now := time.Now()
	for _, event := range pending {
		switch _, isPaused := paused.For(event.Hook, ""); {
		case event.Due.After(now) || r.isPassedOver(event.Hook):
			q.Delayed++
		case isPaused:
		case q.OldestS == nil:
			q.Claimable, q.OldestS, q.WaitingID = 1, new(int64(now.Sub(event.Due).Seconds())), event.ID
		default:
			q.Claimable++
		}
	}
	return []report.QueueStatus{q}, err
}

// Count has no completed events, which are not stored.
func (r Events) Count(ctx context.Context, _ []string) ([]report.QueueStatus, error) {
	statuses, err := r.Backlog(ctx, nil)
	if err == nil {
		statuses[0].Failed, err = r.countFailed(ctx)
	}
	return statuses, err
}

// unended has the running events first, and then the pending ones as they are due.
func (r Events) unended(ctx context.Context) (events []report.Job, err error) {
	pending, running, err := r.read(ctx)
	for _, job := range running {
		j := asEvent(report.Job{ID: job.ID, Handler: job.Handler, Status: report.Processing})
		if err == nil {
			err = r.addKept(ctx, &j)
		}
		events = append(events, j)
	}
	for _, event := range pending {
		due := report.DateTime(event.Due)
		j := asEvent(report.Job{ID: event.ID, Handler: event.Hook, Status: report.Pending, CreatedAt: due, AvailableAt: due, Payload: event.Args})
		j.ReadablePayload = cron.Readable(event.Args)
		if event.Schedule != "" {
			j.Schedule = &event.Schedule
		}
		events = append(events, j)
	}
	return events, err
}

// addKept adds what the pool has kept of an event that has started, if it has.
func (r Events) addKept(ctx context.Context, j *report.Job) error {
	var args []byte
	j.Attempts = 1
	_, err := r.db.One(ctx, `SELECT args, readable_args, due_at, started_at, earlier_attempts + 1`+hookclaims.KeptRow, []any{r.db.WordPress.Blog, j.ID},
		&args, &j.ReadablePayload, &j.AvailableAt, &j.ReservedAt, &j.Attempts)
	j.Payload = string(args)
	return err
}

func asEvent(j report.Job) report.Job {
	j.Queue, j.Source, j.MaxAttempts, j.Cost = names.Cron.Name(), names.Cron.Name(), 1, 1
	return j
}

// matches takes an event that has not ended for touched when it is due, or now if it runs.
func (r Events) matches(f report.Filter, j report.Job, now time.Time) bool {
	touchedAt := cmp.Or(j.CreatedAt, report.DateTime(now))
	isTooOld := !f.Since.IsZero() && touchedAt < report.DateTime(f.Since.From(now))
	isTooNew := !f.Until.IsZero() && touchedAt > report.DateTime(f.Until.From(now))
	isOtherHook := len(f.Handlers) > 0 && !slices.ContainsFunc(f.Handlers, func(hook string) bool { return strings.EqualFold(hook, j.Handler) })
	isNamed := slices.Contains(f.IDs, j.ID)
	isOtherEvent := len(f.IDs) > 0 && !isNamed
	wouldFillTheList := j.Status == report.Pending && r.isPassedOver(j.Handler) && !isNamed
	hasText := strings.Contains(strings.ToLower(j.Handler), strings.ToLower(f.Named)) && f.HasInPayload(j.ReadablePayload)
	return f.Allows(j.Status) && !f.AsksOfError() && hasText && !isTooOld && !isTooNew && !isOtherHook && !isOtherEvent && !wouldFillTheList
}

// Page takes how many events have been listed so far. The failed ones come last.
func (r Events) Page(ctx context.Context, f report.Filter, listed uint64, limit int) (rows []report.JobSummary, next uint64, err error) {
	events, err := r.unended(ctx)
	if err != nil {
		return nil, 0, err
	}
	now := time.Now()
	for _, j := range events {
		if r.matches(f, j, now) {
			rows = append(rows, report.JobSummary{
				ID: j.ID, Queue: j.Queue, Handler: j.Handler, Status: j.Status, Attempts: j.Attempts, CreatedAt: j.CreatedAt, Source: j.Source,
				Payload: report.Brief(j.ReadablePayload),
			})
		}
	}
	skipped := int(min(listed, math.MaxInt32))
	if f.Allows(report.Failed) || f.Allows(report.Canceled) {
		matches := r.failed(f)
		matches.WithStatus("'"+report.Failed+"'", f.Statuses)
		failed, err := matches.Summaries(ctx, "TRUE", "failed_at DESC", skipped+limit+1)
		if err != nil {
			return nil, 0, err
		}
		rows = append(rows, failed...)
	}
	rows = rows[min(skipped, len(rows)):]
	if len(rows) <= limit {
		return rows, 0, nil
	}
	return rows[:limit], uint64(skipped + limit), nil
}

// States takes an id that is listed more than once for what inspect shows of it, which is the first.
func (r Events) States(ctx context.Context, f report.Filter, limit int) (report.States, error) {
	if len(f.IDs) > 0 {
		limit = math.MaxInt32 // one event's many failures must not crowd another out
	}
	rows, _, err := r.Page(ctx, f, 0, min(limit, math.MaxInt32))
	states := report.States{}
	for _, row := range slices.Backward(rows) {
		states[row.ID] = row.State()
	}
	return states, err
}

// Inspect is nil if there is no such job.
func (r Events) Inspect(ctx context.Context, id uint64) (*report.Inspection, error) {
	events, err := r.unended(ctx)
	if i := slices.IndexFunc(events, func(j report.Job) bool { return j.ID == id }); i >= 0 {
		return &report.Inspection{Job: events[i], Logs: []report.LogEntry{}}, err
	}
	if err != nil {
		return nil, err
	}
	// The stamp comes first, so that it is never newer than the failure that is shown with it.
	var stamp uint32
	_, err = r.db.One(ctx, `SELECT `+failedEventStamp+` `+failuresOfJob, []any{r.db.WordPress.Blog, string(names.Cron), id}, &stamp)
	if err != nil {
		return nil, err
	}
	hook, failures, err := notedFailures(ctx, r.db, jobs.Ref{Source: names.Cron, ID: id})
	if len(failures) == 0 {
		return nil, err
	}
	last := failures[len(failures)-1]
	job := asEvent(report.Job{ID: id, Handler: hook, Status: report.Failed, FailedAt: &last.CreatedAt, Error: last.Error, Stamp: stamp})
	err = cmp.Or(err, r.addKept(ctx, &job))
	job.CreatedAt = job.AvailableAt
	return &report.Inspection{Job: job, Logs: failures}, err
}
