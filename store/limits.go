package store

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// admit holds the job's limits across the fleet. Each limit is a row of the pool's own, locked in a
// fixed order until the claim commits, so that the count and the claim are one step.
func (s *Session) admit(job *jobs.Job, step Step) (*jobs.Deferral, error) {
	var rate jobs.Rate
	var reason jobs.Reason
	var wait time.Duration
	var err error
	if step.Inspect != nil {
		rate, reason = step.Inspect(job)
	}
	if reason == "" {
		reason, err = s.checkCapacity(job, step.Budgets)
	}
	if reason == "" && err == nil && rate.Max > 0 {
		if wait, err = s.takeTurn(job.Handler, rate); wait > 0 {
			reason = jobs.RateLimited
		}
	}
	if reason == "" || err != nil {
		return nil, err
	}
	return &jobs.Deferral{Job: job.Candidate, Reason: reason, Wait: wait}, nil
}

func (s *Session) checkCapacity(job *jobs.Job, budgets jobs.Budgets) (jobs.Reason, error) {
	queueBudget, groupBudget := budgets.Of(&job.Candidate)
	if job.Group != "" && (job.GroupLimit > 0 || groupBudget > 0) {
		running, cost, err := s.lockAndCount("group", job.Group, "FORCE INDEX (idx_group_status) WHERE concurrency_group = ?")
		switch {
		case err != nil:
			return "", err
		case job.GroupLimit > 0 && running >= job.GroupLimit:
			return jobs.GroupFull, nil
		case groupBudget > 0 && cost+job.Cost > groupBudget:
			return jobs.GroupBudget, nil
		}
	}
	if queueBudget > 0 {
		_, cost, err := s.lockAndCount("queue", job.Queue, "FORCE INDEX (idx_queue_status_available) WHERE queue = ?")
		if err != nil || cost+job.Cost > queueBudget {
			return jobs.QueueBudget, err
		}
	}
	return "", nil
}

// lockAndCount counts what is in processing, less the job that this transaction settles.
func (s *Session) lockAndCount(kind, name, where string) (running, cost int64, err error) {
	if err := s.lockLimit(kind, name); err != nil {
		return 0, 0, err
	}
	var settling uint64
	var attempt int
	if s.held != nil {
		settling, attempt = s.held.job.ID, s.held.job.Attempt
	}
	query := `SELECT COUNT(*), COALESCE(SUM(cost_units), 0) FROM {jobs} ` + where +
		` AND status = 'processing' AND NOT (id = ? AND attempts = ?)`
	if s.snapshots {
		query += " LOCK IN SHARE MODE"
	}
	_, err = s.one(query, []any{name, settling, attempt}, &running, &cost)
	return running, cost, err
}

// lockSlot is the slot of the row that stands for the limit itself.
const lockSlot = -1

func (s *Session) lockLimit(kind, name string) error {
	_, err := s.exec(`INSERT INTO {limits} (kind, name, slot, busy_until) VALUES (?, ?, ?, NOW())
		ON DUPLICATE KEY UPDATE busy_until = GREATEST(busy_until, NOW())`, kind, name, lockSlot)
	return err
}

// takeTurn spends one start of a rate limit, or says how long until there is one. The last Max starts
// form a ring of rows: a start may take its slot once the start that had it has left the window.
func (s *Session) takeTurn(handler string, rate jobs.Rate) (time.Duration, error) {
	if err := s.lockLimit("rate", handler); err != nil {
		return 0, err
	}
	var turn, waitUS int64
	const slotRow = ` FROM {limits} WHERE kind = 'rate' AND name = ? AND slot = ? FOR UPDATE`
	if _, err := s.one(`SELECT turn`+slotRow, []any{handler, lockSlot}, &turn); err != nil {
		return 0, err
	}
	slot := turn % rate.Max
	_, err := s.one(`SELECT TIMESTAMPDIFF(MICROSECOND, NOW(6), busy_until)`+slotRow, []any{handler, slot}, &waitUS)
	if err != nil || waitUS > 0 {
		return time.Duration(waitUS) * time.Microsecond, err
	}
	window := rate.Window.Microseconds()
	_, err = s.exec(`INSERT INTO {limits} (kind, name, slot, busy_until)
		VALUES ('rate', ?, ?, NOW(6) + INTERVAL ? MICROSECOND), ('rate', ?, ?, NOW(6))
		ON DUPLICATE KEY UPDATE turn = turn + 1, busy_until = NOW(6) + INTERVAL ? MICROSECOND`,
		handler, slot, window, handler, lockSlot, window)
	return 0, err
}

// TakeTurn is takeTurn for a limit that shows only once the job runs, as middleware's does.
func (s *Session) TakeTurn(handler string, rate jobs.Rate) (wait time.Duration, err error) {
	err = s.transact(func() (err error) {
		if wait, err = s.takeTurn(handler, rate); err != nil {
			return err
		}
		return s.commit()
	})
	return wait, err
}
