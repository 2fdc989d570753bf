// Package jobtable is the SQL on the tables of the Queuety plugin. In its statements, j is a row of the jobs table.
package jobtable

import (
	"context"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// NewFinder reads on the database's shared connections.
func NewFinder(db *client.DB) Finder { return finder{db: db} }

// NewTable writes on conn.
func NewTable(conn *client.Conn) Table { return &table{conn: conn} }

const candidateColumns = `j.id, j.queue, j.handler, j.priority, COALESCE(j.concurrency_group, ''),
	COALESCE(j.concurrency_limit, 0), j.cost_units, COALESCE(j.workflow_id, 0), COALESCE(j.batch_id, 0)`

func candidateFields(c *jobs.Candidate) []any {
	return []any{&c.ID, &c.Queue, &c.Handler, &c.Priority, &c.Group, &c.GroupLimit, &c.Cost, &c.WorkflowID, &c.BatchID}
}

// The subqueries are scalar because the optimisers turn EXISTS into joins that read whole tables.
const (
	// startable is the plugin's rule.
	startable       = due + ` AND ` + dependencyIsMet + ` AND ` + workflowGoesOn
	dependencyIsMet = `(j.depends_on IS NULL OR (SELECT d.status FROM {jobs} d WHERE d.id = j.depends_on) = 'completed')`
	workflowGoesOn  = `(j.workflow_id IS NULL OR (SELECT w.status FROM {workflows} w WHERE w.id = j.workflow_id) IN ('running', 'paused'))`
	// unclaimed is ours: a row that was queued again by hand while it runs must wait for that attempt to end.
	unclaimed = `(SELECT COUNT(*) FROM {claims} c WHERE c.job_id = j.id) = 0`
	unblocked = startable + ` AND ` + unclaimed
	due       = `j.status = 'pending' AND j.available_at <= NOW()`
	// The two tables need not have one collation, since the plugin never compares them.
	unpaused = ` AND (SELECT s.paused FROM {queue_states} s WHERE s.paused
		AND CONVERT(s.queue USING utf8mb4) COLLATE utf8mb4_unicode_ci = CONVERT(j.queue USING utf8mb4) LIMIT 1) IS NULL`
	// Claimable is for counting many rows, so it spares new ones the search of the claims. A claim does not.
	Claimable = startable + ` AND (j.attempts = 0 OR ` + unclaimed + `)` + unpaused
	// ClaimableWithoutPool is Claimable where the pool's tables are yet to be made.
	ClaimableWithoutPool = startable + unpaused
	// NeedsSite is Candidate.NeedsSite in SQL.
	NeedsSite = `(j.workflow_id IS NOT NULL OR j.batch_id IS NOT NULL OR j.handler = '` + jobs.MachineHandler + `')`
)

// Conditions is which parts of Claimable a job meets.
type Conditions struct{ IsUnpaused, IsDue, DependencyIsMet, WorkflowGoesOn, IsUnclaimed bool }

// ConditionsOf tries each by itself. A site may be without the table of claims.
func ConditionsOf(ctx context.Context, db *client.DB, id uint64, hasClaims bool) (met Conditions, err error) {
	parts := []string{"TRUE" + unpaused, due, dependencyIsMet, workflowGoesOn, "TRUE"}
	if hasClaims {
		parts[len(parts)-1] = unclaimed
	}
	_, err = db.One(ctx, `SELECT (`+strings.Join(parts, ") IS TRUE, (")+`) IS TRUE FROM {jobs} j WHERE j.id = ?`, []any{id},
		&met.IsUnpaused, &met.IsDue, &met.DependencyIsMet, &met.WorkflowGoesOn, &met.IsUnclaimed)
	return met, err
}

// Pauses is the table of paused handlers. The plugin has its own of queues.
func Pauses(db *client.DB) pauses.Table {
	return pauses.Table{DB: db, Name: "{pauses}", Source: names.Queuety}
}

// unblockedAmongMany is unblocked for reading many rows. The search of the claims would cost more than all the rest, so it is
// spared the rows that are at their first attempt and meet isFresh. A claim that finds such a row taken has it read again.
func unblockedAmongMany(isFresh string) string {
	// The claims of bundles are in the slots of their jobs' ids, so only the others are gone through.
	return startable + ` AND (j.attempts = 0 AND ` + isFresh + `
		OR (SELECT COUNT(*) FROM {claims} c FORCE INDEX (PRIMARY) WHERE c.slot = 0 AND c.job_id = j.id) = 0
		AND (SELECT 1 FROM {claims} c WHERE c.slot = j.id LIMIT 1) IS NULL)`
}

// With the queue as a constant, these rule it out before any of its rows is read.
const (
	queueUnpaused = `(SELECT s.paused FROM {queue_states} s WHERE s.queue = ? AND s.paused) IS NULL`
	queueHasDue   = ` AND (SELECT 1 FROM {jobs} a FORCE INDEX (idx_queue_status_available)
		WHERE a.queue = ? AND a.status = 'pending' AND a.available_at <= NOW() LIMIT 1) IS NOT NULL`
)

// InQueues is a condition on j.queue; no queues means all of them.
func InQueues(queues []string) (string, []any) {
	if len(queues) == 0 {
		return "TRUE", nil
	}
	return "j.queue IN (" + sqltext.Placeholders(len(queues)) + ")", sqltext.Args(queues)
}
