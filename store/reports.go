package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Status counts the jobs of the named queues, or of all. It reads every row's index entry.
func (s *Store) Status(ctx context.Context, queues []string, budgets jobs.Budgets) ([]QueueStatus, error) {
	statuses, err := s.Backlog(ctx, queues, budgets)
	if err != nil {
		return nil, err
	}
	ours, args := inQueues(queues)
	board := newBoard(statuses)
	err = s.each(ctx, s.db, `SELECT j.queue, j.status, COUNT(*) FROM {jobs} j WHERE `+ours+` AND j.status <> 'pending'
		GROUP BY j.queue, j.status`, args, func(rows *sql.Rows) error {
		var queue, status string
		var count int64
		if err := rows.Scan(&queue, &status, &count); err != nil {
			return err
		}
		q := board.of(queue)
		if column := map[string]*int64{"processing": &q.Processing, "completed": &q.Completed, "failed": &q.Failed, "buried": &q.Buried}[status]; column != nil {
			*column += count
		}
		return nil
	})
	return board.sorted(), err
}

// Backlog is Status for the pending jobs alone, so its cost does not grow with the history.
func (s *Store) Backlog(ctx context.Context, queues []string, budgets jobs.Budgets) ([]QueueStatus, error) {
	board := newBoard(nil)
	for _, queue := range queues {
		board.of(queue)
	}
	ours, queueArgs := inQueues(queues)
	over, args := overBudget(budgets)
	err := s.each(ctx, s.db, `SELECT j.queue, IF(`+over+`, 'over', IF(`+claimable+`, 'claimable', IF(j.available_at > NOW(), 'delayed', ''))) AS state,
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
	err = s.each(ctx, s.db, `SELECT j.queue FROM {queue_states} j WHERE j.paused AND `+ours, queueArgs, func(rows *sql.Rows) error {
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
			alternatives = append(alternatives, fmt.Sprintf("(j.cost_units > %d AND j.%s IN (%s))", budget, column, placeholders(len(names))))
			args = append(args, names...)
		}
	}
	return strings.Join(alternatives, " OR "), args
}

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
		b[jobs.Fold(queue)] = &QueueStatus{Queue: queue}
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

// List returns the newest jobs, optionally of some queues and of one status.
func (s *Store) List(ctx context.Context, queues []string, status string, limit int) ([]Record, error) {
	where, args := inQueues(queues)
	if status != "" {
		where, args = where+" AND j.status = ?", append(args, status)
	}
	return s.records(ctx, `SELECT id, queue, handler, status, attempts, priority, created_at FROM {jobs} j
		WHERE `+where+` ORDER BY id DESC LIMIT ?`, append(args, limit)...)
}

// Inspect returns a job's row and its log rows.
func (s *Store) Inspect(ctx context.Context, id uint64) (job Record, logs []Record, err error) {
	jobs, err := s.records(ctx, `SELECT id, queue, handler, status, priority, attempts, max_attempts, created_at, available_at,
		reserved_at, completed_at, failed_at, workflow_id, step_index, depends_on, batch_id, concurrency_group,
		concurrency_limit, cost_units, heartbeat_data, error_message, payload FROM {jobs} WHERE id = ?`, id)
	if err != nil {
		return job, nil, err
	}
	if len(jobs) == 0 {
		return job, nil, unknownJob(id)
	}
	logs, err = s.records(ctx, `SELECT created_at, event, attempt, duration_ms, memory_peak_kb, error_class, error_message, context
		FROM {logs} WHERE job_id = ? ORDER BY id`, id)
	return jobs[0], logs, err
}

// Activity returns what runs in the queues and what was buried last, without payloads.
func (s *Store) Activity(ctx context.Context, queues []string) (running, buried []Record, err error) {
	ours, args := inQueues(queues)
	running, err = s.records(ctx, `SELECT id, queue, handler, attempts,
		IF(LENGTH(heartbeat_data) <= 1000, heartbeat_data, NULL) AS heartbeat_data
		FROM {jobs} j FORCE INDEX (idx_status) WHERE status = 'processing' AND `+ours+` ORDER BY id LIMIT 300`, args...)
	if err != nil {
		return nil, nil, err
	}
	buried, err = s.records(ctx, `SELECT * FROM (SELECT job_id AS id, queue, handler, LEFT(error_message, 300) AS error_message,
		TIMESTAMPDIFF(SECOND, created_at, NOW()) AS ago_s FROM {logs} FORCE INDEX (idx_event)
		WHERE event = 'buried' ORDER BY {logs}.id DESC LIMIT 200) j WHERE `+ours+` ORDER BY ago_s, id DESC LIMIT 8`, args...)
	return running, buried, err
}

func unknownJob(id uint64) error { return fmt.Errorf("job %d does not exist", id) }

func (s *Store) records(ctx context.Context, query string, args ...any) ([]Record, error) {
	records := []Record{}
	err := s.each(ctx, s.db, query, args, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		values, fields := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			fields[i] = &values[i]
		}
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				values[i] = string(text)
				if (columns[i] == "context" || columns[i] == "heartbeat_data") && json.Valid(text) {
					values[i] = json.RawMessage(text)
				}
			}
		}
		records = append(records, Record{Columns: columns, Values: values})
		return nil
	})
	return records, err
}
