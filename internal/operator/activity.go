package operator

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// RunningJob is a job in processing, in any pool or in one of the plugin's workers.
type RunningJob struct {
	ID             uint64
	Queue, Handler string
	Attempt        int
	// Heartbeat is the JSON of its last heartbeat, if there is one and it is short.
	Heartbeat []byte
}

// Running returns the first of the jobs that are running. It reads no payload.
func (o *Operator) Running(ctx context.Context, queues []string) ([]RunningJob, error) {
	ours, args := queuety.InQueues(queues)
	return collect(ctx, o.db, `SELECT id, queue, handler, attempts, IF(LENGTH(heartbeat_data) <= 1000, heartbeat_data, NULL)
		FROM {jobs} j FORCE INDEX (idx_status) WHERE status = 'processing' AND `+ours+` ORDER BY id LIMIT 300`, args, func(j *RunningJob) []any {
		return []any{&j.ID, &j.Queue, &j.Handler, &j.Attempt, &j.Heartbeat}
	})
}

// Burial is a job that has been given up.
type Burial struct {
	ID             uint64 // zero if the log row names no job
	Queue, Handler string
	Error          string // its start
	AgoS           int64
}

// RecentBurials returns the latest few. It reads no payload.
func (o *Operator) RecentBurials(ctx context.Context, queues []string) ([]Burial, error) {
	ours, args := queuety.InQueues(queues)
	return collect(ctx, o.db, `SELECT * FROM (SELECT COALESCE(job_id, 0) AS id, queue, handler, COALESCE(LEFT(error_message, 300), '') AS error_message,
		COALESCE(TIMESTAMPDIFF(SECOND, created_at, NOW()), 0) AS ago_s FROM {logs} FORCE INDEX (idx_event)
		WHERE event = 'buried' ORDER BY {logs}.id DESC LIMIT 200) j WHERE `+ours+` ORDER BY ago_s, id DESC LIMIT 8`, args, func(b *Burial) []any {
		return []any{&b.ID, &b.Queue, &b.Handler, &b.Error, &b.AgoS}
	})
}
