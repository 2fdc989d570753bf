package operator

import (
	"context"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

const (
	// rowsPerCommit keeps the transactions of an action on many jobs small.
	rowsPerCommit = 500
	requeue       = `UPDATE {jobs} SET status = 'pending', reserved_at = NULL, error_message = NULL, available_at = NOW() WHERE `
)

// change runs work on a locked job. claimed says that a pool's child has it, whatever its status.
func (o *Operator) change(ctx context.Context, id uint64, work func(tx client.Tx, status string, claimed bool) error) error {
	return o.db.Transact(ctx, func(tx client.Tx) error {
		var status string
		var claims int
		found, err := tx.One(ctx, `SELECT status FROM {jobs} WHERE id = ? FOR UPDATE`, []any{id}, &status)
		if err != nil {
			return err
		}
		if !found {
			return unknownJob(id)
		}
		if _, err := tx.One(ctx, `SELECT COUNT(*) FROM {claims} WHERE job_id = ?`, []any{id}, &claims); err != nil {
			return err
		}
		return work(tx, status, claims > 0)
	})
}

func stillRunning(id uint64) error {
	return fmt.Errorf("job %d is running; wait for it to end, or run `queuety-pool recover` if its worker is gone", id)
}

// Retry queues a job again, keeping its attempts.
func (o *Operator) Retry(ctx context.Context, id uint64) error {
	return o.change(ctx, id, func(tx client.Tx, status string, claimed bool) error {
		if claimed || status == "processing" {
			return stillRunning(id)
		}
		_, err := tx.Exec(ctx, requeue+`id = ?`, id)
		return err
	})
}

// Bury gives a job up. If it is running, that run goes on and its result is refused.
func (o *Operator) Bury(ctx context.Context, id uint64) error {
	return o.change(ctx, id, func(tx client.Tx, status string, claimed bool) error {
		if status == "completed" {
			return fmt.Errorf("job %d has completed, so there is nothing to bury", id)
		}
		if status == "processing" && !claimed {
			// One of the plugin's workers has it, and nothing would keep a retry from running beside that.
			return stillRunning(id)
		}
		_, err := tx.Exec(ctx, `UPDATE {jobs} SET status = 'buried', failed_at = NOW(), error_message = ? WHERE id = ?`, "Buried by an operator", id)
		return err
	})
}

// Delete removes a job, unless it runs or another waits for it.
func (o *Operator) Delete(ctx context.Context, id uint64) error {
	return o.change(ctx, id, func(tx client.Tx, status string, claimed bool) error {
		if claimed || status == "processing" {
			return stillRunning(id)
		}
		dependants, err := tx.IDs(ctx, `SELECT id FROM {jobs} WHERE depends_on = ? AND status IN ('pending', 'processing') LIMIT 1`, id)
		if err != nil {
			return err
		}
		if len(dependants) > 0 {
			return fmt.Errorf("job %d depends on job %d and could never run; delete or bury it first", dependants[0], id)
		}
		_, err = tx.Exec(ctx, `DELETE FROM {jobs} WHERE id = ?`, id)
		return err
	})
}

// RetryBuried queues the buried jobs of the named queues, or of all, again.
// One that is still running is not claimable until that run ends.
func (o *Operator) RetryBuried(ctx context.Context, queues []string) (total int64, err error) {
	ours, args := queuety.InQueues(queues)
	for after := uint64(0); ; {
		ids, err := o.db.IDs(ctx, fmt.Sprintf(`SELECT id FROM {jobs} j FORCE INDEX (idx_status)
			WHERE status = 'buried' AND id > %d AND %s ORDER BY id LIMIT %d`, after, ours, rowsPerCommit), args...)
		if err != nil || len(ids) == 0 {
			return total, err
		}
		matched, err := o.db.Exec(ctx, requeue+`id IN (`+sqltext.IDList(ids)+`) AND status = 'buried'`)
		if err != nil {
			return total, err
		}
		total, after = total+matched, ids[len(ids)-1]
	}
}

// SetPaused pauses or resumes a queue, as the plugin does.
func (o *Operator) SetPaused(ctx context.Context, queue string, paused bool) error {
	if err := jobs.CheckName("queue", queue, jobs.MaxQueueName); err != nil {
		return err
	}
	query := `DELETE FROM {queue_states} WHERE queue = ?`
	if paused {
		query = `INSERT INTO {queue_states} (queue, paused, paused_at) VALUES (?, 1, NOW()) ON DUPLICATE KEY UPDATE paused = 1, paused_at = NOW()`
	}
	_, err := o.db.Exec(ctx, query, queue)
	return err
}
