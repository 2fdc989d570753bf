package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Chores lists the plugin's periodic work that is due, so that PHP is booted only when there is some.
func (s *Store) Chores(ctx context.Context) (chores Chores, err error) {
	if chores.Schedules, err = s.ids(ctx, s.db, `SELECT id FROM {schedules} WHERE enabled = 1 AND next_run <= NOW()`); err != nil {
		return chores, err
	}
	if chores.Deadlines, err = s.ids(ctx, s.db, `SELECT id FROM {workflows} WHERE status = 'running' AND deadline_at <= NOW()`); err != nil {
		return chores, err
	}
	// A batch whose members have all ended, unfinished because a process died before counting one.
	chores.Batches, err = s.ids(ctx, s.db, `SELECT b.id FROM {batches} b WHERE b.finished_at IS NULL AND b.total_jobs > 0
		AND (SELECT j.id FROM {jobs} j FORCE INDEX (idx_batch) WHERE j.batch_id = b.id AND j.status IN ('pending', 'processing')
			ORDER BY j.id DESC LIMIT 1) IS NULL
		AND (SELECT COUNT(*) FROM {jobs} j WHERE j.batch_id = b.id) >= b.total_jobs`)
	return chores, err
}

// profileRows bounds what a profile reads, however many log rows there are.
const profileRows = "2000"

// Profile is a handler's mean duration and peak memory over its latest log rows within the window.
func (s *Store) Profile(ctx context.Context, handler string, window time.Duration) (jobs.Profile, error) {
	var meanMS float64
	var peakKB int64
	_, err := s.one(ctx, s.db, `SELECT COALESCE(AVG(IF(event = 'completed', duration_ms, NULL)), 0), COALESCE(MAX(memory_peak_kb), 0)
		FROM (SELECT event, duration_ms, memory_peak_kb, created_at FROM {logs} FORCE INDEX (idx_handler)
			WHERE handler = ? ORDER BY id DESC LIMIT `+profileRows+`) latest
		WHERE created_at >= NOW() - INTERVAL ? SECOND`, []any{handler, int64(window.Seconds())}, &meanMS, &peakKB)
	return jobs.Profile{MeanDuration: time.Duration(meanMS * float64(time.Millisecond)), PeakBytes: peakKB << 10}, err
}

// Webhooks returns the URLs that listen, by folded event name.
func (s *Store) Webhooks(ctx context.Context) (map[string][]string, error) {
	listeners := map[string][]string{}
	err := s.each(ctx, s.db, `SELECT event, url FROM {webhooks} ORDER BY id`, nil, func(rows *sql.Rows) error {
		var event, url string
		err := rows.Scan(&event, &url)
		listeners[jobs.Fold(event)] = append(listeners[jobs.Fold(event)], url)
		return err
	})
	return listeners, err
}

// PruneLimits forgets limits that nothing has used for an hour. They are made again on demand.
func (s *Store) PruneLimits(ctx context.Context) error {
	_, err := s.exec(ctx, s.db, `DELETE FROM {limits} WHERE busy_until < NOW() - INTERVAL 1 HOUR ORDER BY kind, name, slot LIMIT 10000`)
	return err
}
