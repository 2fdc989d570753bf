package periodic

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/recurrence"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file reads how the schedules stand.

const (
	// hasMissed lasts until a later tick has its job, or for a day. It lasts some minutes in any case, so that every pool's review sees it.
	hasMissed = `(s.missed_at > NOW() - INTERVAL IF(s.added_at > s.missed_at, 5, 24 * 60) MINUTE) IS TRUE`
	// isOverdue is for longer than any pool would take.
	isOverdue = `s.next_at < NOW() - INTERVAL 10 SECOND`
	// isFailing says that its last failure is buried still, and that no job has completed since.
	isFailing = `(SELECT 1 FROM {jobs} f WHERE f.id = ` + lastFailure + ` AND f.status = 'buried' AND (f.failed_at < ` + lastSuccess + `) IS NOT TRUE) IS NOT NULL`
)

// List has those of the handlers, or all for none.
func (t Table) List(ctx context.Context, handlers []string) ([]report.Series, error) {
	var where report.Where
	where.AddIn("s.handler", handlers)
	return t.list(ctx, where)
}

// Missing has those that have missed a tick lately, cannot add their job, or have had one due for that long.
func (t Table) Missing(ctx context.Context, late time.Duration) ([]report.Series, error) {
	var where report.Where
	where.Add(`NOT s.paused AND (`+hasMissed+` OR s.fault <> '' OR s.next_at < NOW() - INTERVAL ? SECOND)`, jobs.WholeSeconds(late))
	return t.list(ctx, where)
}

func (t Table) list(ctx context.Context, where report.Where) (all []report.Series, err error) {
	// It reads enough of a payload for a listing, and all of a short one, whose policy can then be taken out.
	err = t.DB.Each(ctx, `SELECT s.name, s.queue, s.handler, LEFT(s.payload, 2000), s.every_s, s.cron, s.timezone, s.catch_up, IF(s.paused, '', CAST(s.next_at AS CHAR)),
		COALESCE(CAST(`+lastSuccess+` AS CHAR), ''), IF(`+hasMissed+`, CAST(s.missed_tick AS CHAR), ''), s.fault, IF(s.next_at <= NOW() AND NOT (`+isFree+`), s.job_id, 0),
		`+isOverdue+`, `+lastFailure+`, `+isFailing+`
		FROM {pool_schedules} s WHERE `+where.String()+` ORDER BY s.name`, where.Args, func(rows *sql.Rows) error {
		s, own := report.Series{Source: names.Queuety}, &report.Schedule{}
		var spec recurrence.Spec
		var payload []byte
		err := rows.Scan(&own.Name, &own.Queue, &s.Handler, &payload, &spec.EveryS, &spec.Cron, &spec.Timezone, &own.CatchUp, &s.NextAt,
			&own.SucceededAt, &own.MissedAt, &own.Fault, &own.AwaitedID, &own.IsOverdue, &own.FailedID, &own.IsFailing)
		s.Payload, s.Recurs, s.Schedule = report.Brief(string(jobs.AsDispatched(payload))), spec.String(), own
		all = append(all, s)
		return err
	})
	return all, err
}
