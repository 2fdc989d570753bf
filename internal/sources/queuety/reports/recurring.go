package reports

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Recurring lists the plugin's schedules. Without the plugin there is no table of them.
func (r Jobs) Recurring(ctx context.Context, handlers []string) ([]report.Series, error) {
	var where report.Where
	where.AddIn("handler", handlers)
	all, err := report.Collect(ctx, r.db, `SELECT handler, payload, IF(expression_type = 'interval', CONCAT('every ', expression), expression),
		IF(enabled, CAST(next_run AS CHAR), '') FROM {schedules} WHERE `+where.String(), where.Args, func(s *report.Series) []any {
		s.Source = names.Queuety
		return []any{&s.Handler, &s.Payload, &s.Recurs, &s.NextAt}
	})
	if dberr.MissingTable(err) {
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
