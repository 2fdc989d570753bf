package reports

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/periodic"
	"github.com/queuety-pool/queuety-pool/store"
)

// Recurring lists the pool's schedules and the plugin's.
func (r Jobs) Recurring(ctx context.Context, handlers []string) ([]report.Series, error) {
	all, err := r.pluginsSchedules(ctx, handlers)
	if err != nil || r.lacksClaims {
		return all, err
	}
	own, err := r.schedules().List(ctx, handlers)
	return append(own, all...), err
}

func (r Jobs) schedules() periodic.Table { return periodic.Table{DB: r.db} }

// Missing is of the pool's own.
func (r Jobs) Missing(ctx context.Context, late time.Duration) ([]report.Series, error) {
	if r.lacksClaims {
		return nil, nil
	}
	return r.schedules().Missing(ctx, late)
}

// SetSchedule adds or updates one.
func (r Jobs) SetSchedule(ctx context.Context, wanted store.Periodic) (report.ScheduleSet, error) {
	return r.schedules().Set(ctx, wanted)
}

// RemoveSchedule leaves its jobs.
func (r Jobs) RemoveSchedule(ctx context.Context, name string) error {
	return r.schedules().Remove(ctx, name)
}

// SetSchedulePaused pauses or resumes one.
func (r Jobs) SetSchedulePaused(ctx context.Context, name string, paused bool) error {
	if paused {
		return r.schedules().Pause(ctx, name)
	}
	return r.schedules().Resume(ctx, name)
}

// pluginsSchedules finds no table of them without the plugin. An account with rights on single tables is then denied it.
func (r Jobs) pluginsSchedules(ctx context.Context, handlers []string) ([]report.Series, error) {
	var where report.Where
	where.AddIn("handler", handlers)
	all, err := report.Collect(ctx, r.db, `SELECT handler, payload, IF(expression_type = 'interval', CONCAT('every ', expression), expression),
		IF(enabled, CAST(next_run AS CHAR), '') FROM {schedules} WHERE `+where.String(), where.Args, func(s *report.Series) []any {
		s.Source = names.Queuety
		return []any{&s.Handler, &s.Payload, &s.Recurs, &s.NextAt}
	})
	if dberr.MissingTable(err) || dberr.Denied(err) {
		return nil, nil
	}
	for i := range all {
		all[i].Payload = report.Brief(all[i].Payload)
	}
	return all, err
}

// LastRuns takes the mean of a handler's last ten for its usual duration.
func (r Jobs) LastRuns(ctx context.Context, handlers []string) (runs []report.LastRun, err error) {
	for _, handler := range handlers {
		var agoS, usualMS sql.NullInt64
		_, err := r.db.One(ctx, `SELECT TIMESTAMPDIFF(SECOND, MAX(created_at), NOW()), ROUND(AVG(duration_ms)) FROM (SELECT created_at, duration_ms
			FROM {logs} FORCE INDEX (idx_handler) WHERE handler = ? AND event = 'completed' ORDER BY id DESC LIMIT 10) latest`, []any{handler}, &agoS, &usualMS)
		if err != nil {
			return nil, err
		}
		run := report.LastRun{Source: names.Queuety, Handler: handler, At: time.Now().Add(-time.Duration(agoS.Int64) * time.Second)}
		if usualMS.Valid {
			run.Usual = new(time.Duration(usualMS.Int64) * time.Millisecond)
		}
		if agoS.Valid {
			runs = append(runs, run)
		}
	}
	return runs, nil
}
