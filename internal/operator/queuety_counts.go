package operator

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

func (r queuetyReader) status(ctx context.Context, queues []string) ([]QueueStatus, error) {
	statuses, err := r.backlog(ctx, queues)
	if err != nil {
		return nil, err
	}
	ours, args := queuety.InQueues(queues)
	board := newBoard(statuses)
	err = r.db.Each(ctx, `SELECT j.queue, j.status, COUNT(*) FROM {jobs} j WHERE `+ours+` AND j.status <> 'pending'
		GROUP BY j.queue, j.status`, args, func(rows *sql.Rows) error {
		var queue, status string
		var count int64
		if err := rows.Scan(&queue, &status, &count); err != nil {
			return err
		}
		q := board.of(queue)
		switch status {
		case Processing:
			q.Processing += count
		case Completed:
			q.Completed += count
		case Failed:
			q.Failed += count
		case Buried:
			q.Buried += count
		}
		return nil
	})
	return board.sorted(), err
}

func (r queuetyReader) backlog(ctx context.Context, queues []string) ([]QueueStatus, error) {
	board := newBoard(nil)
	for _, queue := range queues {
		board.of(queue)
	}
	ours, queueArgs := queuety.InQueues(queues)
	over, args := overBudget(r.budgets)
	claimable := queuety.Claimable
	if r.lacksClaims {
		claimable = queuety.ClaimableWithoutPool
	}
	err := r.db.Each(ctx, `SELECT j.queue, IF(`+over+`, 'over', IF(`+claimable+`, 'claimable', IF(j.available_at > NOW(), 'delayed', ''))) AS state,
		COUNT(*), COALESCE(TIMESTAMPDIFF(SECOND, MIN(j.available_at), NOW()), 0)
		FROM {jobs} j WHERE `+ours+` AND j.status = 'pending' GROUP BY j.queue, state`, append(args, queueArgs...), func(rows *sql.Rows) error {
		var queue, state string
		var count, age int64
		err := rows.Scan(&queue, &state, &count, &age)
		q := board.of(queue)
		q.Pending += count
		switch state {
		case "over":
			q.OverBudget = count
		case "claimable":
			q.Claimable, q.OldestS = count, &age
		case "delayed":
			q.Delayed = count
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = r.db.Each(ctx, `SELECT j.queue FROM {queue_states} j WHERE j.paused AND `+ours, queueArgs, func(rows *sql.Rows) error {
		var queue string
		err := rows.Scan(&queue)
		board.of(queue).Paused = true
		return err
	})
	return board.sorted(), err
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

// board is the status of each queue, by its folded name.
type board map[string]*QueueStatus

func newBoard(statuses []QueueStatus) board {
	b := board{}
	for _, status := range statuses {
		b[jobs.Fold(status.Queue)] = &status
	}
	return b
}

func (b board) of(queue string) *QueueStatus {
	if b[jobs.Fold(queue)] == nil {
		b[jobs.Fold(queue)] = &QueueStatus{Queue: queue, Source: jobs.Queuety.Name()}
	}
	return b[jobs.Fold(queue)]
}

func (b board) sorted() []QueueStatus {
	statuses := []QueueStatus{}
	for _, name := range slices.Sorted(maps.Keys(b)) {
		statuses = append(statuses, *b[name])
	}
	return statuses
}
