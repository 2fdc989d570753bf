package operator

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
)

// Purged is what a purge did.
type Purged struct {
	Jobs, Machines int64
	// Kept is the old jobs that something unfinished still counts on: a dependant, or a workflow with parallel steps.
	Kept int64
}

// Purge deletes, in small transactions, the jobs that completed longer ago than age, and the
// machines that have been silent for as long. It tells progress how many of those jobs it has seen.
func (o *Operator) Purge(ctx context.Context, age time.Duration, progress func(seen, total int64)) (Purged, error) {
	purged, err := o.purgeJobs(ctx, age, progress)
	if err != nil {
		return purged, err
	}
	// A machine that is merely between two writes must keep its tally.
	purged.Machines, err = o.store.PruneFleet(ctx, max(age, time.Hour))
	return purged, err
}

func (o *Operator) purgeJobs(ctx context.Context, age time.Duration, progress func(seen, total int64)) (purged Purged, err error) {
	var cutoff string
	if _, err := o.db.One(ctx, `SELECT CAST(NOW() - INTERVAL ? SECOND AS CHAR)`, []any{int64(age.Seconds())}, &cutoff); err != nil {
		return purged, err
	}
	const old = ` status = 'completed' AND completed_at <= ?`
	var total, seen int64
	if _, err := o.db.One(ctx, `SELECT COUNT(*) FROM {jobs} WHERE`+old, []any{cutoff}, &total); err != nil {
		return purged, err
	}
	for after := uint64(0); seen < total; {
		ids, err := o.db.IDs(ctx, `SELECT id FROM {jobs} FORCE INDEX (PRIMARY) WHERE id > ? AND`+old+` ORDER BY id LIMIT ?`, after, cutoff, rowsPerCommit)
		if err != nil || len(ids) == 0 {
			return purged, err
		}
		var deleted []uint64
		err = o.db.Transact(ctx, func(tx client.Tx) (err error) {
			deleted, err = deleteUnneeded(ctx, tx, ids)
			return err
		})
		if err != nil {
			return purged, err
		}
		seen, after = seen+int64(len(ids)), ids[len(ids)-1]
		purged.Jobs += int64(len(deleted))
		purged.Kept = seen - purged.Jobs
		progress(seen, total)
	}
	return purged, nil
}

func deleteUnneeded(ctx context.Context, tx client.Tx, ids []uint64) ([]uint64, error) {
	// Lock first and look afterwards, so that a dependant dispatched meanwhile is seen.
	ids, err := tx.IDs(ctx, `SELECT id FROM {jobs} FORCE INDEX (PRIMARY) WHERE id IN (`+sqltext.IDList(ids)+`) AND status = 'completed' FOR UPDATE`)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	free, err := tx.IDs(ctx, `SELECT j.id FROM {jobs} j WHERE j.id IN (`+sqltext.IDList(ids)+`)
		AND (SELECT d.id FROM {jobs} d FORCE INDEX (idx_depends) WHERE d.depends_on = j.id AND d.status <> 'completed' LIMIT 1) IS NULL
		AND COALESCE((SELECT w.status FROM {workflows} w WHERE w.id = j.workflow_id), 'completed') IN ('completed', 'cancelled', 'failed')`)
	if err != nil || len(free) == 0 {
		return nil, err
	}
	_, err = tx.Exec(ctx, `DELETE FROM {jobs} WHERE id IN (`+sqltext.IDList(free)+`)`)
	return free, err
}
