package reports

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/periodic"
)

// oldRows is one kind of them. They are found in the order of an index, so that those which stay are passed only once.
type oldRows struct {
	age *time.Duration
	// from ends in a condition, and stamp is the column that has the age. order is what comes before the id in the index.
	from, stamp, order string
	// unneeded returns those of the rows that nothing needs.
	unneeded func(ctx context.Context, tx client.Tx, ids []uint64) ([]uint64, error)
	// remove deletes those of the rows that nothing needs, and counts them.
	remove func(ctx context.Context, tx client.Tx, ids []uint64) (int64, error)
}

// kindsOf has the jobs before the logs, which stay for as long as a buried job does.
func kindsOf(p report.Purge) (completed, buried, logs oldRows) {
	completed = oldRows{
		age: p.Completed, from: `{jobs} FORCE INDEX (idx_status_completed) WHERE status = 'completed'`, stamp: "completed_at", order: "completed_at",
		unneeded: unneededJobs, remove: removeJobs(report.Completed, false),
	}
	buried = oldRows{
		age: p.Buried, from: `{jobs} FORCE INDEX (idx_status) WHERE status = 'buried'`, stamp: "COALESCE(failed_at, created_at)",
		unneeded: unneededJobs, remove: removeJobs(report.Buried, p.LogsGoWithBuried),
	}
	logs = oldRows{
		age: p.Logs, from: `{logs} FORCE INDEX (idx_created) WHERE TRUE`, stamp: "created_at", order: "created_at",
		unneeded: unneededLogs, remove: removeLogs,
	}
	return completed, buried, logs
}

// CountOld counts the rows that a purge would look at.
func (r Jobs) CountOld(ctx context.Context, purge report.Purge) (total int64, err error) {
	completed, buried, logs := kindsOf(purge)
	for _, kind := range []oldRows{completed, buried, logs} {
		var count int64
		if kind.age != nil && err == nil {
			_, err = r.db.One(ctx, `SELECT COUNT(*) FROM `+kind.from+` AND `+kind.stamp+` <= NOW() - INTERVAL ? SECOND`, []any{int64(kind.age.Seconds())}, &count)
		}
		total += count
	}
	return total, err
}

// Purge deletes in small transactions. With an error, the result still has what was done until then.
func (r Jobs) Purge(ctx context.Context, purge report.Purge) (purged report.Purged, err error) {
	now, err := report.DatabaseNow(ctx, r.db)
	if err != nil {
		return purged, err
	}
	completed, buried, logs := kindsOf(purge)
	var keptLogs int64
	for _, each := range []struct {
		oldRows
		deleted, kept *int64
	}{{completed, &purged.Completed, &purged.Kept}, {buried, &purged.Buried, &purged.Kept}, {logs, &purged.Logs, &keptLogs}} {
		if each.age == nil {
			continue
		}
		err = each.purge(ctx, r.db, now, func(seen int, deleted int64, took time.Duration) error {
			*each.deleted, *each.kept = *each.deleted+deleted, *each.kept+int64(seen)-deleted
			if deleted == 0 {
				purged.InVain += took
			}
			return purge.AfterEach(seen)
		})
		if err != nil {
			return purged, err
		}
	}
	return purged, nil
}

// position is the last row that has been looked at.
type position struct {
	order string
	id    uint64
}

var beforeAll = position{order: "1000-01-01"}

func (r oldRows) purge(ctx context.Context, db *client.DB, now time.Time, count func(seen int, deleted int64, took time.Duration) error) error {
	after := beforeAll
	for {
		began := time.Now()
		ids, err := r.next(ctx, db, report.DateTime(now.Add(-*r.age)), &after)
		var deleted int64
		if len(ids) > 0 && err == nil {
			err = db.Transact(ctx, func(tx client.Tx) (err error) {
				deleted, err = r.remove(ctx, tx, ids)
				return err
			})
		}
		if err == nil {
			err = count(len(ids), deleted, time.Since(began))
		}
		if err != nil || len(ids) < rowsPerCommit {
			return err
		}
	}
}

// next moves the position on.
func (r oldRows) next(ctx context.Context, db *client.DB, cutoff string, after *position) (ids []uint64, err error) {
	query := fmt.Sprintf(`SELECT '', id FROM %s AND %s <= ? AND id > ? ORDER BY id`, r.from, r.stamp)
	args := []any{cutoff, after.id}
	if r.order != "" {
		query = fmt.Sprintf(`SELECT %s, id FROM %s AND %s <= ? AND (%[1]s > ? OR (%[1]s = ? AND id > ?)) ORDER BY %[1]s, id`, r.order, r.from, r.stamp)
		args = []any{cutoff, after.order, after.order, after.id}
	}
	err = db.Each(ctx, query+` LIMIT ?`, append(args, rowsPerCommit), func(rows *sql.Rows) error {
		err := rows.Scan(&after.order, &after.id)
		ids = append(ids, after.id)
		return err
	})
	return ids, err
}

func workflowHasEnded(id string) string {
	return `COALESCE((SELECT w.status FROM {workflows} w WHERE w.id = ` + id + `), 'completed') IN ('completed', 'cancelled', 'failed')`
}

func removeJobs(status string, withLogs bool) func(context.Context, client.Tx, []uint64) (int64, error) {
	return func(ctx context.Context, tx client.Tx, ids []uint64) (int64, error) {
		// Lock first and look afterwards, so that a dependant dispatched meanwhile is seen.
		ids, err := tx.IDs(ctx, `SELECT id FROM {jobs} FORCE INDEX (PRIMARY) WHERE id IN (`+sqltext.IDList(ids)+`) AND status = ? FOR UPDATE SKIP LOCKED`, status)
		if len(ids) > 0 {
			ids, err = unneededJobs(ctx, tx, ids)
		}
		if err != nil || len(ids) == 0 {
			return 0, err
		}
		if withLogs {
			if err := removeLogsOf(ctx, tx, ids); err != nil {
				return 0, err
			}
		}
		return tx.Exec(ctx, `DELETE FROM {jobs} WHERE id IN (`+sqltext.IDList(ids)+`)`)
	}
}

func unneededJobs(ctx context.Context, tx client.Tx, ids []uint64) ([]uint64, error) {
	unneeded := `SELECT j.id FROM {jobs} j FORCE INDEX (PRIMARY) WHERE j.id IN (` + sqltext.IDList(ids) + `) AND j.id NOT IN (SELECT job_id FROM {claims})
		AND (SELECT d.id FROM {jobs} d FORCE INDEX (idx_depends) WHERE d.depends_on = j.id AND d.status <> 'completed' LIMIT 1) IS NULL
		AND NOT (` + periodic.IsLastJob + `) AND ` + workflowHasEnded("j.workflow_id")
	free, err := tx.IDs(ctx, unneeded+` AND (SELECT 1 FROM {batches} b WHERE b.id = j.batch_id AND b.finished_at IS NULL) IS NULL`)
	if hasNoPlugin := dberr.MissingTable(err); hasNoPlugin {
		return tx.IDs(ctx, unneeded)
	}
	return free, err
}

func removeLogsOf(ctx context.Context, tx client.Tx, jobIDs []uint64) error {
	// It deletes by key, since a range of the index would lock the place where running jobs' rows go.
	ids, err := tx.IDs(ctx, `SELECT id FROM {logs} FORCE INDEX (idx_job) WHERE job_id IN (`+sqltext.IDList(jobIDs)+`)`)
	if len(ids) > 0 {
		_, err = tx.Exec(ctx, `DELETE FROM {logs} WHERE id IN (`+sqltext.IDList(ids)+`)`)
	}
	return err
}

func unneededLogs(ctx context.Context, tx client.Tx, ids []uint64) ([]uint64, error) {
	return tx.IDs(ctx, `SELECT l.id FROM {logs} l FORCE INDEX (PRIMARY) WHERE l.id IN (`+sqltext.IDList(ids)+`)
		AND COALESCE((SELECT j.status FROM {jobs} j WHERE j.id = l.job_id), 'completed') = 'completed' AND `+workflowHasEnded("l.workflow_id"))
}

func removeLogs(ctx context.Context, tx client.Tx, ids []uint64) (int64, error) {
	ids, err := unneededLogs(ctx, tx, ids)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return tx.Exec(ctx, `DELETE FROM {logs} WHERE id IN (`+sqltext.IDList(ids)+`)`)
}
