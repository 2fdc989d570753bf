// Package store adds jobs to the queue. Programs use [Dispatch], which can add a job inside their own transaction,
// and [Schedule] for a job that recurs.
package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// DefaultTable is the jobs table under the default prefixes.
const DefaultTable = "wp_queuety_jobs"

// Execer is a *sql.DB, *sql.Conn or *sql.Tx of the MySQL driver.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Dispatch inserts a job into the named jobs table of the connection's database, and returns its id. Given a
// transaction, the job exists only if that commits. The connection may be in any time zone.
// A job that is wrong in itself gives [ErrInvalidJob].
//
// With a UniqueKey, if a job of that handler and key is pending or running, Dispatch returns that job's id and adds none.
// A transaction holds the key, and that job, until it ends: others that dispatch the key wait for it, and so does the
// job's start or end. As with any unique index, the server may undo a transaction as a deadlock; run that one again.
// docs/handlers.md has the rest, such as what becomes of an Execer that is in no transaction and cannot begin one.
//
// A payload past the server's max_allowed_packet is refused. One within a few kilobytes of it
// needs maxAllowedPacket=0 in the DSN, which has the driver cut its packets to the server's size.
func Dispatch(ctx context.Context, db Execer, table string, job Job) (uint64, error) {
	job, err := job.asStored()
	if err != nil {
		return 0, jobs.Invalid(err)
	}
	if job.UniqueKey != "" {
		return dispatchUnique(ctx, db, table, job)
	}
	return insert(ctx, db, table, job)
}

func insert(ctx context.Context, db Execer, table string, job Job) (uint64, error) {
	result, err := execWithPayload(ctx, db, len(job.Payload), `INSERT INTO `+sqltext.QuoteName(table)+` (queue, handler, payload, payload_hash, priority,
		max_attempts, depends_on, concurrency_group, concurrency_limit, cost_units, available_at, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, GREATEST(UTC_TIMESTAMP(), CAST(? AS DATETIME)) + INTERVAL ? SECOND, UTC_TIMESTAMP())`,
		job.Queue, job.Handler, string(job.Payload), sqltext.OrNull(job.keyHash()), job.Priority, job.MaxAttempts, sqltext.OrNull(job.DependsOn),
		sqltext.OrNull(job.Group), sqltext.OrNull(job.GroupLimit), *job.Cost, job.earliestStart(), jobs.WholeSeconds(job.Delay))
	if err != nil {
		return 0, fmt.Errorf("insert a job with a payload of %d bytes: %w", len(job.Payload), err)
	}
	id, err := result.LastInsertId()
	return uint64(id), err
}
