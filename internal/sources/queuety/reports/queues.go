package reports

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/schema"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Queues lists up to limit of those that have any job.
func (r Jobs) Queues(ctx context.Context, limit int) ([]string, error) {
	return distinct(ctx, r.db, "{jobs} FORCE INDEX (idx_queue_claim)", "queue", limit)
}

// HasQueue reports whether any job is in that queue.
func (r Jobs) HasQueue(ctx context.Context, queue string) (bool, error) {
	return r.db.One(ctx, `SELECT 1 FROM {jobs} WHERE queue = ? LIMIT 1`, []any{queue}, new(int))
}

// SetPaused pauses or resumes a queue, as the plugin does.
func (r Jobs) SetPaused(ctx context.Context, queue string, paused bool) error {
	if err := jobs.CheckName("queue", queue, jobs.MaxQueueName); err != nil {
		return err
	}
	query := `DELETE FROM {queue_states} WHERE queue = ?`
	if paused {
		query = `INSERT INTO {queue_states} (queue, paused, paused_at) VALUES (?, 1, NOW()) ON DUPLICATE KEY UPDATE paused = 1, paused_at = NOW()`
	}
	_, err := r.db.Exec(ctx, query, queue)
	return err
}

// Pauses is those of handlers.
func (r Jobs) Pauses() pauses.Table { return jobtable.Pauses(r.db) }

// SetPause makes the pool's tables first, since a network's site gets them only with its first job.
func (r Jobs) SetPause(ctx context.Context, name string, paused bool) error {
	if paused {
		if err := schema.Open(ctx, schema.Tables{Set: schema.Jobs, DB: r.db}); err != nil {
			return err
		}
	}
	return r.Pauses().Set(ctx, name, paused)
}
