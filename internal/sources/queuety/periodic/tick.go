package periodic

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/recurrence"
	"github.com/queuety-pool/queuety-pool/store"
)

// This file is the transaction that makes ticks.

const (
	// A transaction ends after mostPerCommit ticks or longestCommit, so that the first of many jobs can start.
	mostPerCommit, longestCommit = 50, 100 * time.Millisecond
	// A schedule whose tick has failed is left out for one of these times, so that it holds up no other.
	afterFault, afterLock = time.Minute, 2 * time.Second
	longestFault          = 1000
)

// schedule is a row that a transaction has locked.
type schedule struct {
	name, catchUp string
	spec          recurrence.Spec
	job           store.Job
	// now is the time of the statement that has read it.
	now, nextAt time.Time
	// former is the plan from before the clock was set back, if any.
	former             *recurrence.Plan
	lastJob, failedJob uint64
	succeededAt        sql.NullString
	// hasMissed is set by its tick.
	hasMissed bool
}

func lock(ctx context.Context, tx client.Tx, from string) (locked []*schedule, err error) {
	err = tx.Each(ctx, `SELECT s.name, s.catch_up, s.every_s, s.cron, s.timezone, UNIX_TIMESTAMP(), `+inSeconds("next_at")+`,
		`+inSeconds("former_next_at")+`, `+inSeconds("former_valid_from")+`, s.job_id, `+lastFailure+`, `+lastSuccess+`,
		s.queue, s.handler, s.payload, s.priority, s.max_attempts, s.delay_s, s.concurrency_group, s.concurrency_limit, s.cost_units, s.unique_key`+
		from+fmt.Sprintf(` LIMIT %d FOR UPDATE SKIP LOCKED`, mostPerCommit), nil, func(rows *sql.Rows) error {
		s := &schedule{}
		var now, nextAt, formerNextAt, formerValidFrom, delayS int64
		job := &s.job
		err := rows.Scan(&s.name, &s.catchUp, &s.spec.EveryS, &s.spec.Cron, &s.spec.Timezone, &now, &nextAt, &formerNextAt, &formerValidFrom, &s.lastJob, &s.failedJob, &s.succeededAt,
			&job.Queue, &job.Handler, &job.Payload, &job.Priority, &job.MaxAttempts, &delayS, &job.Group, &job.GroupLimit, &job.Cost, &job.UniqueKey)
		s.now, s.nextAt, job.Delay = time.Unix(now, 0).UTC(), time.Unix(nextAt, 0).UTC(), time.Duration(delayS)*time.Second
		if formerNextAt != 0 {
			s.former = &recurrence.Plan{NextAt: time.Unix(formerNextAt, 0).UTC(), ValidFrom: time.Unix(formerValidFrom, 0).UTC()}
		}
		// With a key, an operator cannot retry an old job beside the current one, and inspect shows whose it is.
		job.UniqueKey = cmp.Or(job.UniqueKey, "schedule "+s.name)
		locked = append(locked, s)
		return err
	})
	return locked, err
}

// inSeconds is a column as a Unix time, or zero. MariaDB's own function has those only until 2038.
func inSeconds(column string) string {
	return `COALESCE(TIMESTAMPDIFF(SECOND, '1970-01-01', s.` + column + `), 0)`
}

// tickSome works on the first of those rows that no other pool has, and reports whether it has changed any.
func (t *Ticker) tickSome(ctx context.Context, from string) (hasChanged bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.db.Lease.NetworkTimeout())
	defer cancel()
	var done []*schedule
	var failed *schedule
	err = t.db.TransactBriefly(ctx, func(tx client.Tx) error {
		locked, err := lock(ctx, tx, from)
		if len(locked) == 0 || err != nil {
			return err
		}
		adder, began := adder{tx: tx, table: t.db.Tables.Jobs}, time.Now()
		if _, err := tx.One(ctx, `SELECT COALESCE(MAX(id), 0) FROM {jobs}`, nil, &adder.newestBefore); err != nil {
			return err
		}
		for _, s := range locked {
			if err := adder.tick(ctx, s); err != nil {
				failed = s
				return err
			}
			if done = append(done, s); time.Since(began) > longestCommit {
				break
			}
		}
		return nil
	})
	if failed != nil {
		err = t.setAside(ctx, failed, err)
		return err == nil, err
	}
	if len(done) == 0 || err != nil {
		return false, err
	}
	t.noteAdded()
	for _, s := range done {
		if s.hasMissed {
			t.log.Warn("a schedule has missed a run", "schedule", s.name, "handler", s.job.Handler, "due_since", dateTime(s.nextAt), "catch_up", s.catchUp)
		}
	}
	return true, nil
}

// setAside returns the error of a tick, unless that concerns only its schedule.
func (t *Ticker) setAside(ctx context.Context, s *schedule, failure error) error {
	rest, fault := afterLock, ""
	switch {
	case errors.Is(failure, jobs.ErrInvalid) || dberr.Permanent(failure):
		rest, fault = afterFault, jobs.CleanText(failure.Error(), longestFault)
	case !dberr.Locked(failure):
		return failure
	}
	_, err := t.db.Exec(ctx, `UPDATE {pool_schedules} SET fault = ?, retry_at = NOW() + INTERVAL ? SECOND WHERE name = ?`, fault, jobs.WholeSeconds(rest), s.name)
	if err == nil && fault != "" {
		t.log.Error("a schedule cannot add its job, and tries again in a minute", "schedule", s.name, "error", fault)
	}
	return err
}

// adder is one transaction's means to add jobs.
type adder struct {
	tx    client.Tx
	table string
	// newestBefore is the highest id of any job before it has added one.
	newestBefore uint64
}

func (a adder) tick(ctx context.Context, s *schedule) error {
	rule, ruleErr := recurrence.Parse(s.spec)
	catchUp, catchUpErr := recurrence.ParseCatchUp(s.catchUp)
	if err := cmp.Or(ruleErr, catchUpErr); err != nil {
		return jobs.Invalid(err)
	}
	if isDue := !s.nextAt.After(s.now); !isDue {
		return a.followClockBack(ctx, s, rule)
	}
	if isBackAtFormer := s.former != nil && !s.now.Before(s.former.ValidFrom); isBackAtFormer {
		hasJumped := !rule.Next(s.nextAt).After(s.now)
		return a.forgetFormer(ctx, s, hasJumped)
	}
	step, id := rule.Step(s.now, s.nextAt, catchUp), s.lastJob
	if step.AddsJob {
		var err error
		if id, err = store.Dispatch(ctx, a.tx.SQL, a.table, s.job); err != nil {
			return err
		}
		if isKeysHolder := id <= a.newestBefore || id == s.lastJob; isKeysHolder { // the tick waits for that job, as for one of its own
			step = recurrence.Step{Plan: rule.PlanFor(s.now, s.nextAt)}
		}
	}
	s.hasMissed = step.Misses
	now := dateTime(s.now)
	_, err := a.tx.Exec(ctx, `UPDATE {pool_schedules} SET next_at = ?, valid_from = ?, job_id = ?, failed_id = ?, succeeded_at = ?, fault = '', retry_at = NULL,
		added_at = IF(?, ?, added_at), missed_at = IF(?, ?, missed_at), missed_tick = IF(?, ?, missed_tick) WHERE name = ?`,
		dateTime(step.NextAt), dateTime(step.ValidFrom), id, s.failedJob, s.succeededAt, step.AddsJob, now, step.Misses, now, step.Misses, dateTime(s.nextAt), s.name)
	return err
}

// followClockBack goes by the new time, and keeps the latest former plan, since the clock may be wrong for only a moment.
func (a adder) followClockBack(ctx context.Context, s *schedule, rule recurrence.Rule) error {
	plan := rule.PlanFor(s.now, rule.FirstAfter(s.now, s.nextAt))
	_, err := a.tx.Exec(ctx, `UPDATE {pool_schedules} SET former_valid_from = IF(former_next_at > next_at, former_valid_from, valid_from),
		former_next_at = IF(former_next_at > next_at, former_next_at, next_at), next_at = ?, valid_from = ?, missed_at = NULL WHERE name = ?`, dateTime(plan.NextAt), dateTime(plan.ValidFrom), s.name)
	return err
}

// forgetFormer goes on with the former plan if the clock has jumped back to its time. The ticks in between have had their jobs.
func (a adder) forgetFormer(ctx context.Context, s *schedule, hasJumped bool) error {
	_, err := a.tx.Exec(ctx, `UPDATE {pool_schedules} SET next_at = IF(?, GREATEST(former_next_at, next_at), next_at), valid_from = IF(?, former_valid_from, valid_from),
		former_next_at = NULL WHERE name = ?`, hasJumped, hasJumped, s.name)
	return err
}

func dateTime(t time.Time) string { return t.UTC().Format(time.DateTime) }
