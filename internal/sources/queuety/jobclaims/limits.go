package jobclaims

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// admit holds the job's limits across the fleet. Each limit is a row of the pool's own, locked in a
// fixed order until the claim commits, so that the count and the claim are one step.
// It returns nil for a job that may start.
func (s *Session) admit(job *jobs.Job, step Step) (*jobs.Deferral, error) {
	rate, deferral := step.Inspect(job)
	if deferral != nil {
		return deferral, nil
	}
	reason, err := s.checkCapacity(job, step.Budgets)
	switch {
	case err != nil:
		return nil, err
	case reason != "":
		return &jobs.Deferral{Job: job.Candidate, Reason: reason}, nil
	case rate.Max <= 0:
		return nil, nil
	}
	wait, err := s.takeTurn(job.Handler, rate)
	if err != nil || wait <= 0 {
		return nil, err
	}
	return &jobs.Deferral{Job: job.Candidate, Reason: jobs.RateLimited, Wait: wait}, nil
}

func (s *Session) checkCapacity(job *jobs.Job, budgets jobs.Budgets) (jobs.Reason, error) {
	queueBudget, groupBudget := budgets.Of(&job.Candidate)
	if job.HasGroupLimit() || groupBudget > 0 {
		used, err := s.lockAndCount(jobtable.Group, job.Group)
		switch {
		case err != nil:
			return "", err
		case job.HasGroupLimit() && used.Jobs >= job.GroupLimit:
			return jobs.GroupFull, nil
		case groupBudget > 0 && used.Cost+job.Cost > groupBudget:
			return jobs.GroupBudget, nil
		}
	}
	if queueBudget > 0 {
		used, err := s.lockAndCount(jobtable.Queue, job.Queue)
		switch {
		case err != nil:
			return "", err
		case used.Cost+job.Cost > queueBudget:
			return jobs.QueueBudget, nil
		}
	}
	return "", nil
}

// lockAndCount counts what is running, less the job that this transaction settles.
func (s *Session) lockAndCount(scope jobtable.Scope, name string) (jobtable.Usage, error) {
	if err := s.lockLimit(string(scope), name); err != nil {
		return jobtable.Usage{}, err
	}
	return s.table.Usage(scope, name, s.held.attempt())
}

// lockSlot is the slot of the row that stands for the limit itself.
const lockSlot = -1

func (s *Session) lockLimit(kind, name string) error {
	_, err := s.Conn.Exec(`INSERT INTO {limits} (kind, name, slot, busy_until) VALUES (?, ?, ?, NOW())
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
	if _, err := s.Conn.One(`SELECT turn`+slotRow, []any{handler, lockSlot}, &turn); err != nil {
		return 0, err
	}
	slot := turn % rate.Max
	_, err := s.Conn.One(`SELECT TIMESTAMPDIFF(MICROSECOND, NOW(6), busy_until)`+slotRow, []any{handler, slot}, &waitUS)
	if err != nil || waitUS > 0 {
		return time.Duration(waitUS) * time.Microsecond, err
	}
	window := rate.Window.Microseconds()
	_, err = s.Conn.Exec(`INSERT INTO {limits} (kind, name, slot, busy_until)
		VALUES ('rate', ?, ?, NOW(6) + INTERVAL ? MICROSECOND), ('rate', ?, ?, NOW(6))
		ON DUPLICATE KEY UPDATE turn = turn + 1, busy_until = NOW(6) + INTERVAL ? MICROSECOND`,
		handler, slot, window, handler, lockSlot, window)
	return 0, err
}

// TakeTurn is takeTurn for a limit that shows only once the job runs, as middleware's does.
func (s *Session) TakeTurn(handler string, rate jobs.Rate) (wait time.Duration, err error) {
	err = s.Transact(func() (err error) {
		wait, err = s.takeTurn(handler, rate)
		if err != nil {
			return err
		}
		return s.Conn.Commit()
	})
	return wait, err
}

// PruneLimits forgets the limits, notes and leases that ran out over an hour ago. Limits are made again on demand.
func (s Store) PruneLimits(ctx context.Context) error {
	const longAgo = ` < NOW() - INTERVAL 1 HOUR`
	spent := []struct{ rows, key string }{
		{`{limits} WHERE busy_until` + longAgo, `kind, name, slot`},
		{`{notes} WHERE expires_at` + longAgo, `kind, job_id, name`},
		{`{leases} WHERE expires_at` + longAgo, `name, subject`},
	}
	// There are seldom any, so one statement looks at all the tables first.
	var looks []string
	for i, table := range spent {
		looks = append(looks, fmt.Sprintf(`(SELECT %d FROM %s LIMIT 1)`, i, table.rows))
	}
	found, err := s.DB.IDs(ctx, strings.Join(looks, " UNION ALL "))
	if err != nil {
		return err
	}
	for _, i := range found {
		if _, err := s.DB.Exec(ctx, `DELETE FROM `+spent[i].rows+` ORDER BY `+spent[i].key+` LIMIT 10000`); err != nil {
			return err
		}
	}
	return nil
}
