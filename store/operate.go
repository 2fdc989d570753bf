package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

const (
	operatorBatch = 500
	requeue       = `UPDATE {jobs} SET status = 'pending', reserved_at = NULL, error_message = NULL, available_at = NOW() WHERE `
)

// change runs work on a locked job. claimed says that a pool's worker has it, whatever its status.
func (s *Store) change(ctx context.Context, id uint64, work func(tx *sql.Tx, status string, claimed bool) error) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		var status string
		var claims int
		found, err := s.one(ctx, tx, `SELECT status FROM {jobs} WHERE id = ? FOR UPDATE`, []any{id}, &status)
		if err != nil {
			return err
		}
		if !found {
			return unknownJob(id)
		}
		if _, err := s.one(ctx, tx, `SELECT COUNT(*) FROM {claims} WHERE job_id = ?`, []any{id}, &claims); err != nil {
			return err
		}
		return work(tx, status, claims > 0)
	})
}

func stillRunning(id uint64) error {
	return fmt.Errorf("job %d is running; wait for it to end, or run `queuety-pool recover` if its worker is gone", id)
}

// Retry queues a job again, keeping its attempts.
func (s *Store) Retry(ctx context.Context, id uint64) error {
	return s.change(ctx, id, func(tx *sql.Tx, status string, claimed bool) error {
		if claimed || status == "processing" {
			return stillRunning(id)
		}
		_, err := s.exec(ctx, tx, requeue+`id = ?`, id)
		return err
	})
}

// Bury gives a job up. If it is running, that run goes on and its result is refused.
func (s *Store) Bury(ctx context.Context, id uint64, message string) error {
	return s.change(ctx, id, func(tx *sql.Tx, status string, claimed bool) error {
		if status == "completed" {
			return fmt.Errorf("job %d has completed, so there is nothing to bury", id)
		}
		if status == "processing" && !claimed {
			// One of the plugin's workers has it, and nothing would keep a retry from running beside that.
			return stillRunning(id)
		}
		_, err := s.exec(ctx, tx, `UPDATE {jobs} SET status = 'buried', failed_at = NOW(), error_message = ? WHERE id = ?`, message, id)
		return err
	})
}

// Delete removes a job, unless it runs or another waits for it.
func (s *Store) Delete(ctx context.Context, id uint64) error {
	return s.change(ctx, id, func(tx *sql.Tx, status string, claimed bool) error {
		if claimed || status == "processing" {
			return stillRunning(id)
		}
		dependants, err := s.ids(ctx, tx, `SELECT id FROM {jobs} WHERE depends_on = ? AND status IN ('pending', 'processing') LIMIT 1`, id)
		if err != nil {
			return err
		}
		if len(dependants) > 0 {
			return fmt.Errorf("job %d depends on job %d and could never run; delete or bury it first", dependants[0], id)
		}
		_, err = s.exec(ctx, tx, `DELETE FROM {jobs} WHERE id = ?`, id)
		return err
	})
}

// RetryBuried queues the buried jobs of the named queues, or of all, again.
// One that is still running is not claimable until that run ends.
func (s *Store) RetryBuried(ctx context.Context, queues []string) (total int64, err error) {
	ours, args := inQueues(queues)
	for after := uint64(0); ; {
		ids, err := s.ids(ctx, s.db, fmt.Sprintf(`SELECT id FROM {jobs} j FORCE INDEX (idx_status)
			WHERE status = 'buried' AND id > %d AND %s ORDER BY id LIMIT %d`, after, ours, operatorBatch), args...)
		if err != nil || len(ids) == 0 {
			return total, err
		}
		matched, err := s.exec(ctx, s.db, requeue+`id IN (`+idList(ids)+`) AND status = 'buried'`)
		if err != nil {
			return total, err
		}
		total, after = total+matched, ids[len(ids)-1]
	}
}

// SetPaused pauses or resumes a queue, as the plugin does.
func (s *Store) SetPaused(ctx context.Context, queue string, paused bool) error {
	if err := checkName("queue", queue, 64); err != nil {
		return err
	}
	query := `DELETE FROM {queue_states} WHERE queue = ?`
	if paused {
		query = `INSERT INTO {queue_states} (queue, paused, paused_at) VALUES (?, 1, NOW()) ON DUPLICATE KEY UPDATE paused = 1, paused_at = NOW()`
	}
	_, err := s.exec(ctx, s.db, query, queue)
	return err
}

// Purge deletes, in small transactions, the jobs that completed longer ago than age. It keeps those
// that something unfinished still counts on: a dependant, or a workflow with parallel steps.
func (s *Store) Purge(ctx context.Context, age time.Duration, progress func(seen, total int64)) (deleted, kept int64, err error) {
	var cutoff string
	var total int64
	if _, err := s.one(ctx, s.db, `SELECT CAST(NOW() - INTERVAL ? SECOND AS CHAR)`, []any{int64(age.Seconds())}, &cutoff); err != nil {
		return 0, 0, err
	}
	const old = ` status = 'completed' AND completed_at <= ?`
	if _, err := s.one(ctx, s.db, `SELECT COUNT(*) FROM {jobs} WHERE`+old, []any{cutoff}, &total); err != nil {
		return 0, 0, err
	}
	for after := uint64(0); deleted+kept < total; {
		var ids, free []uint64
		if ids, err = s.ids(ctx, s.db, `SELECT id FROM {jobs} FORCE INDEX (PRIMARY) WHERE id > ? AND`+old+` ORDER BY id LIMIT ?`,
			after, cutoff, operatorBatch); err != nil || len(ids) == 0 {
			break
		}
		if err = s.transact(ctx, func(tx *sql.Tx) (err error) { free, err = s.purgeBatch(ctx, tx, ids); return err }); err != nil {
			break
		}
		deleted, kept, after = deleted+int64(len(free)), kept+int64(len(ids)-len(free)), ids[len(ids)-1]
		progress(deleted+kept, total)
	}
	return deleted, kept, err
}

func (s *Store) purgeBatch(ctx context.Context, tx *sql.Tx, ids []uint64) ([]uint64, error) {
	// Lock first and look afterwards, so that a dependant dispatched meanwhile is seen.
	ids, err := s.ids(ctx, tx, `SELECT id FROM {jobs} FORCE INDEX (PRIMARY) WHERE id IN (`+idList(ids)+`) AND status = 'completed' FOR UPDATE`)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	free, err := s.ids(ctx, tx, `SELECT j.id FROM {jobs} j WHERE j.id IN (`+idList(ids)+`)
		AND (SELECT d.id FROM {jobs} d FORCE INDEX (idx_depends) WHERE d.depends_on = j.id AND d.status <> 'completed' LIMIT 1) IS NULL
		AND COALESCE((SELECT w.status FROM {workflows} w WHERE w.id = j.workflow_id), 'completed') IN ('completed', 'cancelled', 'failed')`)
	if err != nil || len(free) == 0 {
		return nil, err
	}
	_, err = s.exec(ctx, tx, `DELETE FROM {jobs} WHERE id IN (`+idList(free)+`)`)
	return free, err
}
