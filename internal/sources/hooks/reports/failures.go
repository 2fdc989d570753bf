package reports

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file reads the failures that pools have noted of actions and events.

const failedAtInSeconds = `LEFT(CAST(failed_at AS CHAR), 19)`

// notedFailures returns a job's as rows of a log, oldest first.
func notedFailures(ctx context.Context, db *client.DB, job jobs.Ref) (hook string, failures []report.LogEntry, err error) {
	failures, err = report.Collect(ctx, db, `SELECT hook, `+failedAtInSeconds+`, duration_ms, error_message, NULLIF(error_trace, ''), context
		FROM {hook_failures} WHERE blog = ? AND source = ? AND job_id = ? ORDER BY failed_at`, []any{db.WordPress.Blog, string(job.Source), job.ID},
		func(e *report.LogEntry) []any {
			e.Event = report.Failed
			return []any{&hook, &e.CreatedAt, &e.DurationMS, &e.Error, &e.Trace, &e.Context}
		})
	return hook, failures, err
}

// failedEventStamp is on the rows of one event in {hook_failures}. An event that has not ended has none.
const failedEventStamp = `COALESCE(CRC32(MAX(failed_at)), 0)`

// kept is an expression on what the pool has kept of the event of {hook_failures} f.
func kept(expression string) string {
	return `(SELECT ` + expression + ` FROM {hook_events} e WHERE e.blog = f.blog AND e.job_id = f.job_id)`
}

func (r Events) failed(f report.Filter) report.Matches {
	m := report.Table{
		DB: r.db, Source: names.Cron, From: "{hook_failures} f",
		ID: "job_id", Handler: "hook", Status: `'` + report.Failed + `'`, Attempts: `COALESCE(` + kept("earlier_attempts") + `, 0) + 1`, Error: "error_message",
		Payload: kept("readable_args"), MayRetry: kept("args IS NOT NULL") + " IS TRUE",
		CreatedAt: `COALESCE(` + kept("CAST(due_at AS CHAR)") + `, ` + failedAtInSeconds + `)`, FailedAt: failedAtInSeconds, TouchedAt: "failed_at",
		Stamp: `(SELECT ` + failedEventStamp + ` FROM {hook_failures} WHERE blog = f.blog AND source = f.source AND job_id = f.job_id)`,
	}.Matching(f, time.Now())
	m.Where.Add("blog = ? AND source = ? AND job_id <> ?", r.db.WordPress.Blog, string(names.Cron), hookjob.SweepID)
	return m
}

func (r Events) countFailed(ctx context.Context) (count int64, err error) {
	where := r.failed(report.Filter{}).Where
	_, err = r.db.One(ctx, `SELECT COUNT(*) FROM {hook_failures} WHERE `+where.String(), where.Args, &count)
	return count, err
}

// Failures groups those that have been given up.
func (r Events) Failures(ctx context.Context, f report.Filter) ([]report.FailureGroup, bool, error) {
	groups, isPartial, err := r.failed(f).Groups(ctx, report.Failed)
	return groups, isPartial, err
}

// Buried counts those that have been given up.
func (r Events) Buried(ctx context.Context, _ []string) (buried report.BuriedNow, err error) {
	buried.Total, err = r.countFailed(ctx)
	if buried.Total == 0 {
		return buried, err
	}
	where := r.failed(report.Filter{}).Where
	buried.Latest, err = report.Collect(ctx, r.db, `SELECT job_id, hook, GREATEST(TIMESTAMPDIFF(SECOND, failed_at, ?), 0) FROM {hook_failures}
		WHERE `+where.String()+` ORDER BY failed_at DESC LIMIT ?`, append(append([]any{report.DateTime(time.Now())}, where.Args...), report.LatestBurials), func(b *report.Burial) []any {
		b.Source, b.Queue = names.Cron, names.Cron.Name()
		return []any{&b.ID, &b.Handler, &b.AgoS}
	})
	return buried, err
}

// failuresOfJob takes the site's id, the source and the job's id.
const failuresOfJob = `FROM {hook_failures} WHERE blog = ? AND source = ? AND job_id = ?`

func (c *change) failuresKey(job jobs.Ref) []any {
	return []any{c.claims.DB.WordPress.Blog, string(job.Source), job.ID}
}

// forgetFailures deletes what is noted of a job.
func (c *change) forgetFailures(ctx context.Context, job jobs.Ref) error {
	_, err := c.claims.DB.Exec(ctx, `DELETE `+failuresOfJob, c.failuresKey(job)...)
	return err
}

// changeFailedEvent deletes all that is left of one, having scheduled it again for a Retry.
// Its rows stay locked meanwhile, so that two operators cannot both do that.
func (c *change) changeFailedEvent(ctx context.Context, job jobs.Ref) (refusal, err error) {
	option, err := cron.Read(ctx, c.claims.DB)
	if err != nil {
		return nil, err
	}
	ofEvent := []any{c.claims.DB.WordPress.Blog, job.ID}
	err = c.claims.DB.Transact(ctx, func(tx client.Tx) error {
		now := report.State{Status: report.Failed}
		if _, err := tx.One(ctx, `SELECT `+failedEventStamp+` `+failuresOfJob+` FOR UPDATE`, c.failuresKey(job), &now.Stamp); err != nil {
			return err
		}
		var event hookclaims.KeptEvent
		if _, err := tx.One(ctx, `SELECT `+hookclaims.KeptColumns+hookclaims.KeptRow, ofEvent, event.Fields()...); err != nil {
			return err
		}
		refusal = cmp.Or(c.Seen.ChangeSince(job.ID, now), refusesFailedEvent(c.Verb, job.ID, now, event))
		// Behind that run it would be a single event, for which a plugin may clear the hook.
		series := option.SeriesOf(event.Hook, event.Args)
		if isAboutToRun := series != nil && (series.IsExtraRun || !series.Due.After(time.Now())); refusal == nil && c.Verb == report.Retry && isAboutToRun {
			refusal = fmt.Errorf("job %d is not retried, since its series has a run waiting already, as job %d; retry it after that", job.ID, series.ID)
		}
		if refusal == nil && c.Verb == report.Retry && !c.IsDryRun {
			refusal, err = c.scheduleAgain(ctx, tx, job.ID, event, option)
		}
		if refusal != nil || err != nil || c.IsDryRun {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE`+hookclaims.KeptRow+` AND ?`, append(ofEvent, c.newIDs[job.ID] != job.ID)...); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `DELETE `+failuresOfJob, c.failuresKey(job)...)
		return err
	})
	return refusal, err
}

func (c *change) scheduleAgain(ctx context.Context, tx client.Tx, id uint64, event hookclaims.KeptEvent, option cron.Option) (refusal, err error) {
	at := option.FreeTime(time.Now(), event.Hook, event.Args)
	key := cron.KeyOf(at, event.Hook, event.Args)
	event.EarlierAttempts++
	statement, args := hookclaims.KeepEvent(c.claims.DB.WordPress.Blog, cron.IDOf(key), event, at)
	if _, err := tx.Exec(ctx, statement, args...); err != nil {
		return nil, err
	}
	refusal, err = c.askSite(ctx, id, wordpress.Request{Op: wordpress.OpPutBack, Event: &key, Args: base64.StdEncoding.EncodeToString(event.Args)})
	if refusal == nil && err == nil {
		c.newIDs[id] = cron.IDOf(key)
	}
	return refusal, err
}
