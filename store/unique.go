package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// A unique job is inserted first, and deleted again if it then finds its key held. An Execer can read nothing but a
// statement's insert id, and in this order one statement both decides and answers. keys.go has the table of keys.

const (
	// heldBack keeps a job from starting while it may yet be deleted, where others may see it already.
	heldBack = time.Minute
	// tidyingTime bounds a statement that must follow the insert although the caller has given up.
	tidyingTime = 5 * time.Second
)

// keyHash is what the job's payload_hash holds, or empty.
func (j *Job) keyHash() string {
	if j.UniqueKey == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(j.Handler), j.Handler, j.UniqueKey))
	return fmt.Sprintf("%s%x", queuety.KeyHashPrefix, sum[:30]) // the column has 64 characters
}

func dispatchUnique(ctx context.Context, db Execer, table string, job Job) (id uint64, err error) {
	switch db := db.(type) {
	case *sql.Tx:
		id, _, err = insertUnlessHeld(ctx, db, table, job)
	case *sql.DB:
		err = dberr.RepeatOnConflict(ctx, func() (err error) {
			id, err = dispatchInOwnTransaction(ctx, db, table, job)
			return err
		})
	default:
		id, err = dispatchHeldBack(ctx, db, table, job)
	}
	if err != nil {
		return 0, err
	}
	return id, nil
}

func dispatchInOwnTransaction(ctx context.Context, db *sql.DB, table string, job Job) (uint64, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return 0, fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	id, isNew, err := insertUnlessHeld(ctx, tx, table, job)
	if err != nil || !isNew {
		return id, err
	}
	return id, tx.Commit()
}

// dispatchHeldBack is for an Execer that may or may not be in a transaction, which to begin one would commit.
func dispatchHeldBack(ctx context.Context, db Execer, table string, job Job) (uint64, error) {
	job.Delay = max(job.Delay, job.Delay+heldBack) // the sum may overflow
	id, isNew, err := insertUnlessHeld(ctx, db, table, job)
	if err != nil || !isNew {
		return id, err
	}
	err = tidy(ctx, db, `UPDATE `+sqltext.QuoteName(table)+` SET available_at = available_at - INTERVAL ? SECOND WHERE id = ?`, jobs.WholeSeconds(heldBack), id)
	if err != nil {
		return 0, fmt.Errorf("make job %d due: %w", id, err)
	}
	return id, nil
}

func insertUnlessHeld(ctx context.Context, db Execer, table string, job Job) (holder uint64, isNew bool, err error) {
	id, err := insert(ctx, db, table, job)
	if err != nil {
		return 0, false, err
	}
	holder, err = takeKey(ctx, db, table, job.keyHash(), id)
	if err == nil && holder == id {
		return id, true, nil
	}
	// Also after an error, since most undo only their own statement, and the caller may still commit.
	if notDeleted := tidy(ctx, db, `DELETE FROM `+sqltext.QuoteName(table)+` WHERE id = ?`, id); err == nil && notDeleted != nil {
		err = fmt.Errorf("take back job %d, whose key is held: %w", id, notDeleted)
	}
	return holder, false, err
}

// takeKey gives the key to the job, unless an unfinished one has it, and returns whichever has it now.
// The holder's row is read with a lock, since a plain read would show it as of the caller's snapshot.
func takeKey(ctx context.Context, db Execer, table, hash string, id uint64) (holder uint64, err error) {
	keys := sqltext.QuoteName(database.KeysTableOf(table))
	result, err := db.ExecContext(ctx, `INSERT INTO `+keys+` (hash, job_id) VALUES (?, LAST_INSERT_ID(?)) ON DUPLICATE KEY UPDATE job_id = LAST_INSERT_ID(COALESCE(
		(SELECT j.id FROM `+sqltext.QuoteName(table)+` j FORCE INDEX (PRIMARY) WHERE j.id = `+keys+`.job_id AND j.payload_hash = ? AND `+isUnfinished+`
		LOCK IN SHARE MODE), ?))`, hash, id, hash, id)
	if dberr.MissingTable(err) {
		return 0, fmt.Errorf("unique jobs need a table that `queuety-pool migrate` or a pool's start creates: %w", err)
	}
	if err != nil {
		return 0, fmt.Errorf("take the job's unique key: %w", err)
	}
	answer, err := result.LastInsertId()
	if err == nil && answer == 0 {
		err = errors.New("the connection does not pass on the server's insert id, which says who holds the unique key")
	}
	return uint64(answer), err
}

func tidy(ctx context.Context, db Execer, statement string, args ...any) error {
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyingTime)
	defer cancel()
	_, err := db.ExecContext(patient, statement, args...)
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	return nil
}
