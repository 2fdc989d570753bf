package reports

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// board is the status of each queue, by its folded name.
type board map[string]*report.QueueStatus

func (b board) of(queue string) *report.QueueStatus {
	if b[jobs.Fold(queue)] == nil {
		b[jobs.Fold(queue)] = &report.QueueStatus{Queue: queue, Source: names.Queuety.Name()}
	}
	return b[jobs.Fold(queue)]
}

func (b board) sorted() []report.QueueStatus {
	statuses := []report.QueueStatus{}
	for _, name := range slices.Sorted(maps.Keys(b)) {
		statuses = append(statuses, *b[name])
	}
	return statuses
}

// addStatus takes a queue, a status, its jobs, those of them that are due, the age of the first, and the lowest id that is due.
func (b board) addStatus(rows *sql.Rows) error {
	var queue, status string
	var count, due, age int64
	var id uint64
	err := rows.Scan(&queue, &status, &count, &due, &age, &id)
	switch q := b.of(queue); status {
	case report.Pending:
		q.Pending, q.Claimable, q.Delayed = count, due, count-due
		if due > 0 {
			q.OldestS, q.WaitingID = &age, id
		}
	case report.Processing:
		q.Processing += count
	case report.Completed:
		q.Completed += count
	case report.Failed:
		q.Failed += count
	case report.Buried:
		q.Buried += count
	}
	return err
}

// addPause takes a queue.
func (b board) addPause(rows *sql.Rows) error {
	var queue string
	err := rows.Scan(&queue)
	q := b.of(queue)
	q.Paused, q.IsQueuePaused, q.Claimable, q.OldestS = true, true, 0, nil
	return err
}

// addState takes a queue, a state, its pending jobs in that, the age of the first, and the lowest id.
func (b board) addState(rows *sql.Rows) error {
	var queue, state string
	var count, age int64
	var id uint64
	err := rows.Scan(&queue, &state, &count, &age, &id)
	q := b.of(queue)
	q.Pending += count
	switch state {
	case "over":
		q.OverBudget = count
	case "claimable":
		q.Claimable, q.OldestS, q.WaitingID = count, &age, id
	case "delayed":
		q.Delayed = count
	}
	return err
}
