package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/recurrence"
)

// Periodic is a schedule: a job that the pools add again and again. It needs a Name, a handler, and Every or Cron.
type Periodic struct {
	// Name has up to 191 characters. It is stored in lower case, without the spaces around it.
	Name string
	// Job is what each tick adds. It has no At or DependsOn, and a payload of at most 64 KiB.
	Job Job
	// Every is the time between two ticks, rounded up to whole seconds. The first comes that long after the schedule is added.
	Every time.Duration
	// Cron is a crontab's five fields, or a word such as @daily. It is read in Timezone, such as "Europe/Berlin", or else in UTC.
	Cron, Timezone string
	CatchUp        CatchUp
}

// CatchUp says what becomes of the ticks that pass while no pool is running, or while the schedule's last job has not ended.
type CatchUp = recurrence.CatchUp

// The choices.
const (
	CatchUpOnce = recurrence.Once // one job for them all, which is the default
	CatchUpNone = recurrence.None // no job, unless the latest was less than a minute ago
	CatchUpAll  = recurrence.All  // a job for each, one after another
)

// Querier is a *sql.DB, *sql.Conn or *sql.Tx of the MySQL driver.
type Querier interface {
	Execer
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Schedule adds a schedule for the named jobs table, or updates the one of that name. Any number of programs may call it at every start:
// a schedule keeps its next tick unless its times have changed, has a job for a tick that is due in any case, and stays paused if it is.
// One that is wrong in itself gives [ErrInvalidJob].
func Schedule(ctx context.Context, db Querier, table string, periodic Periodic) error {
	periodic, rule, err := periodic.asStored()
	if err != nil {
		return jobs.Invalid(err)
	}
	err = periodic.write(ctx, db, database.SchedulesTableOf(table), rule)
	if dberr.MissingTable(err) {
		return fmt.Errorf("schedules need a table that `queuety-pool migrate` or a pool's start creates: %w", err)
	}
	if err != nil {
		return fmt.Errorf("store the schedule %s: %w", periodic.Name, err)
	}
	return nil
}

const maxScheduleName = 191

// asStored checks the schedule, and fills in what it leaves out.
func (p Periodic) asStored() (stored Periodic, rule recurrence.Rule, err error) {
	p.Name = recurrence.NameOf(p.Name)
	switch {
	case p.Name == "":
		return p, rule, errors.New("the schedule's name is empty")
	case !p.Job.At.IsZero() || p.Job.DependsOn != 0:
		return p, rule, errors.New("a schedule's job cannot have a time of its own, or depend on another job")
	case p.Every > 0 && p.Job.Delay >= p.Every:
		return p, rule, errors.New("the delay is no shorter than the interval, so each tick would wait for the last one's job")
	case len(p.Job.Payload) > smallPayload:
		return p, rule, fmt.Errorf("the payload has %d bytes; a schedule's limit is %d", len(p.Job.Payload), smallPayload)
	}
	if err := jobs.CheckName("schedule", p.Name, maxScheduleName); err != nil {
		return p, rule, err
	}
	if p.Job, err = p.Job.asStored(); err != nil {
		return p, rule, err
	}
	if p.CatchUp, err = recurrence.ParseCatchUp(string(p.CatchUp)); err != nil {
		return p, rule, err
	}
	rule, err = recurrence.Parse(recurrence.Spec{EveryS: jobs.WholeSeconds(p.Every), Cron: strings.TrimSpace(p.Cron), Timezone: strings.TrimSpace(p.Timezone)})
	return p, rule, err
}

// These are of the stored row, so the assignments that use them come before those that change the row.
const (
	hasSameTimes = `every_s = VALUES(every_s) AND cron = VALUES(cron) AND timezone = VALUES(timezone)`
	// With other times, the ticks that are due make one now, so that the new times are not made up for in the past.
	updatePlan = `valid_from = IF(` + hasSameTimes + `, valid_from, VALUES(valid_from)), former_next_at = IF(` + hasSameTimes + `, former_next_at, NULL),
		next_at = CASE WHEN ` + hasSameTimes + ` THEN next_at WHEN ` + owesJob + ` THEN ` + lastOnAt + ` ELSE VALUES(next_at) END`
	lastOnAt = `IF(paused, paused_at, UTC_TIMESTAMP())`
	owesJob  = `next_at <= ` + lastOnAt + ` AND (VALUES(catch_up) <> 'none' OR next_at > UTC_TIMESTAMP() - INTERVAL 1 MINUTE)`
)

func (p Periodic) write(ctx context.Context, db Querier, table string, rule recurrence.Rule) error {
	var seconds int64
	if err := db.QueryRowContext(ctx, `SELECT UNIX_TIMESTAMP()`).Scan(&seconds); err != nil {
		return err
	}
	now, job := time.Unix(seconds, 0).UTC(), p.Job
	plan := rule.PlanFor(now, rule.Next(now))
	const replaced = `name, every_s, cron, timezone, catch_up, queue, handler, payload, priority, max_attempts, delay_s,
		concurrency_group, concurrency_limit, cost_units, unique_key`
	updates := updatePlan + `, retry_at = NULL`
	for _, column := range strings.Fields(strings.ReplaceAll(replaced, ",", "")) {
		updates += fmt.Sprintf(", %s = VALUES(%[1]s)", column)
	}
	values := []any{
		p.Name, rule.EveryS, rule.Cron, rule.Timezone, string(p.CatchUp), job.Queue, job.Handler, string(job.Payload), job.Priority, job.MaxAttempts,
		jobs.WholeSeconds(job.Delay), job.Group, job.GroupLimit, *job.Cost, job.UniqueKey, plan.NextAt.Format(time.DateTime), plan.ValidFrom.Format(time.DateTime),
	}
	_, err := db.ExecContext(ctx, `INSERT INTO `+sqltext.QuoteName(table)+` (`+replaced+`, next_at, valid_from)
		VALUES (`+sqltext.Placeholders(len(values))+`) ON DUPLICATE KEY UPDATE `+updates, values...)
	return err
}
