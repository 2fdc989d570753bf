package reports

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Count counts the jobs of each queue. It reads every row's index entry.
func (r Jobs) Count(ctx context.Context, queues []string) ([]report.QueueStatus, error) {
	return r.countOf(ctx, queues, "TRUE")
}

// Backlog counts the pending jobs.
func (r Jobs) Backlog(ctx context.Context, queues []string) ([]report.QueueStatus, error) {
	return r.countOf(ctx, queues, "j.status = 'pending'")
}

// Overdue first looks at the start of each queue. Given their names, the server also passes over the jobs that have ended.
func (r Jobs) Overdue(ctx context.Context, late time.Duration) ([]report.QueueStatus, error) {
	const manyQueues = 20
	queues, err := r.Queues(ctx, manyQueues)
	switch {
	case err != nil || len(queues) == 0:
		return nil, err
	case len(queues) == manyQueues:
		return r.Backlog(ctx, nil)
	}
	ours, args := jobtable.InQueues(queues)
	hasOld, err := r.db.One(ctx, `SELECT 1 FROM {jobs} j FORCE INDEX (idx_queue_status_available)
		WHERE `+ours+` AND j.status = 'pending' AND j.available_at < NOW() - INTERVAL ? SECOND LIMIT 1`, append(args, int64(late.Seconds())), new(int))
	if mayBeLate := hasOld || r.hasBudgets(); err != nil || !mayBeLate {
		return nil, err
	}
	return r.Backlog(ctx, queues)
}

func (r Jobs) hasBudgets() bool { return len(r.budgets.Queue)+len(r.budgets.Group) > 0 }

// countOf first reads an index alone, which takes every job that is due for claimable, and then looks at those that may not be.
func (r Jobs) countOf(ctx context.Context, queues []string, statuses string) ([]report.QueueStatus, error) {
	board := board{}
	for _, queue := range queues {
		board.of(queue)
	}
	ours, args := jobtable.InQueues(queues)
	err := r.db.Each(ctx, `SELECT j.queue, j.status, COUNT(*), SUM(j.available_at <= NOW()), COALESCE(TIMESTAMPDIFF(SECOND, MIN(j.available_at), NOW()), 0),
		COALESCE(MIN(IF(j.available_at <= NOW(), j.id, NULL)), 0) FROM {jobs} j WHERE `+ours+` AND `+statuses+` GROUP BY j.queue, j.status`, args, board.addStatus)
	if err == nil {
		err = r.db.Each(ctx, `SELECT j.queue FROM {queue_states} j WHERE j.paused AND `+ours, args, board.addPause)
	}
	if err == nil {
		err = r.leaveOutBlocked(ctx, board, queues)
	}
	if err != nil {
		return nil, err
	}
	return board.sorted(), nil
}

// fewRows is so many that reading each takes no time to speak of.
const fewRows = 30_000

// linkedJobs is the ids of up to so many jobs that depend on another, and as many that belong to a workflow.
const linkedJobs = `(SELECT id FROM {jobs} FORCE INDEX (idx_depends) WHERE depends_on IS NOT NULL LIMIT %d)
	UNION (SELECT id FROM {jobs} FORCE INDEX (idx_workflow) WHERE workflow_id IS NOT NULL LIMIT %[1]d)`

func (r Jobs) leaveOutBlocked(ctx context.Context, board board, queues []string) error {
	paused, err := r.Pauses().Read(ctx)
	if len(board) == 0 && len(paused) > 0 {
		board.of("default") // or nothing would show the pauses
	}
	for _, q := range board {
		q.NotePauses(paused)
	}
	all, hasBudgets := report.SumAll(board.sorted()), r.hasBudgets()
	switch {
	case err != nil, all.Pending == 0, all.Claimable == 0 && !hasBudgets:
		return err
	case all.Pending <= fewRows || hasBudgets || len(paused) > 0:
		return r.classifyPending(ctx, board, queues, paused)
	}
	var linked int
	if _, err := r.db.One(ctx, `SELECT COUNT(*) FROM (`+fmt.Sprintf(linkedJobs, fewRows)+`) linked`, nil, &linked); err != nil {
		return err
	}
	if linked >= fewRows {
		return r.classifyPending(ctx, board, queues, nil)
	}
	return r.subtractBlocked(ctx, board, queues)
}

func (r Jobs) claimable() string {
	if r.lacksClaims {
		return jobtable.ClaimableWithoutPool
	}
	return jobtable.Claimable
}

// classifyPending reads every pending row.
func (r Jobs) classifyPending(ctx context.Context, board board, queues []string, paused pauses.List) error {
	for _, q := range board {
		q.Pending, q.Claimable, q.Delayed, q.OldestS = 0, 0, 0, nil
	}
	ours, queueArgs := jobtable.InQueues(queues)
	over, args := overBudget(r.budgets)
	claimable := r.claimable()
	for _, pause := range paused {
		matches, arg := sqltext.Like(report.AnyText("j.handler"), pause.Name)
		claimable, args = claimable+" AND NOT ("+matches+")", append(args, arg)
	}
	return r.db.Each(ctx, `SELECT j.queue, IF(`+over+`, 'over', IF(`+claimable+`, 'claimable', IF(j.available_at > NOW(), 'delayed', ''))) AS state,
		COUNT(*), COALESCE(TIMESTAMPDIFF(SECOND, MIN(j.available_at), NOW()), 0), MIN(j.id)
		FROM {jobs} j WHERE `+ours+` AND j.status = 'pending' GROUP BY j.queue, state`, append(args, queueArgs...), board.addState)
}

// subtractBlocked reads only the linked jobs and the claimed ones. No other that is due can be blocked.
func (r Jobs) subtractBlocked(ctx context.Context, board board, queues []string) error {
	suspects := fmt.Sprintf(linkedJobs, fewRows)
	if !r.lacksClaims {
		suspects += ` UNION (SELECT job_id FROM {claims})`
	}
	ours, args := jobtable.InQueues(queues)
	blocked, err := report.Collect(ctx, r.db, `SELECT j.queue, COUNT(*) FROM (`+suspects+`) suspects STRAIGHT_JOIN {jobs} j ON j.id = suspects.id
		WHERE `+ours+` AND j.status = 'pending' AND j.available_at <= NOW() AND (`+r.claimable()+`) IS NOT TRUE GROUP BY j.queue`, args,
		func(q *report.QueueStatus) []any { return []any{&q.Queue, &q.Pending} })
	for _, some := range blocked {
		q := board.of(some.Queue)
		q.Claimable, q.OldestS = max(q.Claimable-some.Pending, 0), nil
		if q.Claimable > 0 && err == nil {
			q.OldestS = new(int64)
			_, err = r.db.One(ctx, `SELECT COALESCE(TIMESTAMPDIFF(SECOND, j.available_at, NOW()), 0), j.id FROM {jobs} j FORCE INDEX (idx_queue_status_available)
				WHERE j.queue = ? AND `+r.claimable()+` ORDER BY j.available_at LIMIT 1`, []any{q.Queue}, q.OldestS, &q.WaitingID)
		}
	}
	return err
}

// overBudget names equal budgets in one list, which the server searches without going through it.
func overBudget(budgets jobs.Budgets) (condition string, args []any) {
	alternatives := []string{"FALSE"}
	for column, named := range map[string]map[string]int64{"queue": budgets.Queue, "concurrency_group": budgets.Group} {
		namesOf := map[int64][]any{}
		for name, budget := range named {
			namesOf[budget] = append(namesOf[budget], name)
		}
		for budget, names := range namesOf {
			alternatives = append(alternatives, fmt.Sprintf("(j.cost_units > %d AND j.%s IN (%s))", budget, column, sqltext.Placeholders(len(names))))
			args = append(args, names...)
		}
	}
	return strings.Join(alternatives, " OR "), args
}
