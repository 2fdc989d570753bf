package store

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

const candidateColumns = `j.id, j.queue, j.handler, j.priority, COALESCE(j.concurrency_group, ''),
	COALESCE(j.concurrency_limit, 0), j.cost_units, COALESCE(j.workflow_id, 0), COALESCE(j.batch_id, 0)`

func candidateFields(c *jobs.Candidate) []any {
	return []any{&c.ID, &c.Queue, &c.Handler, &c.Priority, &c.Group, &c.GroupLimit, &c.Cost, &c.WorkflowID, &c.BatchID}
}

// The subqueries are scalar because the optimisers turn EXISTS into joins that read whole tables.
const (
	// startable is the plugin's rule.
	startable = due + `
		AND (j.depends_on IS NULL OR (SELECT d.status FROM {jobs} d WHERE d.id = j.depends_on) = 'completed')
		AND (j.workflow_id IS NULL OR (SELECT w.status FROM {workflows} w WHERE w.id = j.workflow_id) IN ('running', 'paused'))`
	// unclaimed is ours: a row that was queued again by hand while it runs must wait for that run to end.
	unclaimed = `(SELECT COUNT(*) FROM {claims} c WHERE c.job_id = j.id) = 0`
	unblocked = startable + ` AND ` + unclaimed
	due       = `j.status = 'pending' AND j.available_at <= NOW()`
	// The two tables need not have one collation, since the plugin never compares them.
	unpaused = ` AND (SELECT s.paused FROM {queue_states} s WHERE s.paused
		AND CONVERT(s.queue USING utf8mb4) COLLATE utf8mb4_unicode_ci = CONVERT(j.queue USING utf8mb4) LIMIT 1) IS NULL`
	// claimable is for counting many rows, so it spares new ones the search of the claims. A claim does not.
	claimable = startable + ` AND (j.attempts = 0 OR ` + unclaimed + `)` + unpaused
	needsSite = `(j.workflow_id IS NOT NULL OR j.batch_id IS NOT NULL OR j.handler = '` + jobs.MachineHandler + `')`
)

// With the queue as a constant, these rule it out before any of its rows is read.
const (
	queueUnpaused = `(SELECT s.paused FROM {queue_states} s WHERE s.queue = ? AND s.paused) IS NULL`
	queueHasDue   = ` AND (SELECT 1 FROM {jobs} a FORCE INDEX (idx_queue_status_available)
		WHERE a.queue = ? AND a.status = 'pending' AND a.available_at <= NOW() LIMIT 1) IS NOT NULL`
)

// LastID is the highest id in the jobs table.
func (s *Store) LastID(ctx context.Context) (id uint64, err error) {
	_, err = s.one(ctx, s.db, "SELECT COALESCE(MAX(id), 0) FROM {jobs}", nil, &id)
	return id, err
}

// Read returns up to limit claimable jobs of each range, by ascending id, in one statement and without locks.
func (s *Store) Read(ctx context.Context, ranges []sources.Range, limit int) ([][]jobs.Candidate, error) {
	var branches []string
	var args []any
	for i, r := range ranges {
		filters, filterArgs := rangeFilters(r)
		guards := queueUnpaused
		if args = append(args, r.Queue); r.After == 0 {
			guards, args = guards+queueHasDue, append(args, r.Queue)
		}
		branches = append(branches, fmt.Sprintf(`(SELECT %d, %s FROM {jobs} j FORCE INDEX (idx_queue_claim)
			WHERE %s AND j.queue = ? AND %s AND j.id > %d AND j.id <= %d%s AND %s ORDER BY j.id LIMIT %d)`,
			i, candidateColumns, guards, levelCondition(r.Level), r.After, r.Through, filters, unblocked, limit))
		args = append(append(args, r.Queue), filterArgs...)
	}
	found := make([][]jobs.Candidate, len(ranges))
	var branch int
	var c jobs.Candidate
	fields := append([]any{&branch}, candidateFields(&c)...)
	err := s.each(ctx, s.db, strings.Join(branches, " UNION ALL "), args, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		found[branch] = append(found[branch], c)
		return err
	})
	return found, err
}

func levelCondition(level int) string {
	switch level {
	case sources.TopLevel:
		return "j.priority > 3"
	case sources.BottomLevel:
		return "j.priority < 0"
	}
	return "j.priority = " + strconv.Itoa(level)
}

func rangeFilters(r sources.Range) (conditions string, args []any) {
	add := func(prefix string, filters []sources.Filter) {
		for _, f := range filters {
			conditions += prefix + "(j.cost_units >= " + strconv.FormatInt(f.MinCost, 10)
			if f.Group != "" {
				conditions, args = conditions+" AND j.concurrency_group <=> ?", append(args, f.Group)
			}
			if f.Handler != "" {
				conditions, args = conditions+" AND j.handler = ?", append(args, f.Handler)
			}
			if f.MaxLimit > 0 {
				conditions += " AND COALESCE(j.concurrency_limit, 0) BETWEEN 1 AND " + strconv.FormatInt(f.MaxLimit, 10)
			}
			if f.NeedsSite {
				conditions += " AND " + needsSite
			}
			if f.OwnRate {
				conditions += " AND " + hasOwnRate
			}
			conditions += ")"
		}
	}
	add(" AND ", r.Must)
	add(" AND NOT ", r.Not)
	return conditions, args
}
