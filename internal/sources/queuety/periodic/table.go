package periodic

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/recurrence"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/store"
)

// Table is what the commands and the pages read and change of a site's schedules.
type Table struct{ DB *client.DB }

// Set adds or updates one, and returns its next three ticks.
func (t Table) Set(ctx context.Context, periodic store.Periodic) (set report.ScheduleSet, err error) {
	periodic.Name = recurrence.NameOf(periodic.Name)
	err = t.DB.Transact(ctx, func(tx client.Tx) error {
		existed, err := tx.One(ctx, `SELECT 1 FROM {pool_schedules} WHERE name = ?`, []any{periodic.Name}, new(int))
		if err != nil {
			return err
		}
		if err := store.Schedule(ctx, tx.SQL, t.DB.Tables.Jobs, periodic); err != nil {
			return err
		}
		s, err := readTimes(ctx, tx, periodic.Name)
		if err != nil {
			return err
		}
		set = report.ScheduleSet{IsNew: !existed, IsPaused: s.isPaused, UnfinishedID: s.unfinishedJob, Recurs: s.rule.String()}
		tick := s.nextAt
		if hasPassed := !tick.After(s.now); hasPassed {
			set.IsDue, tick = !s.isPaused, s.rule.FirstAfter(s.now, tick)
		}
		for range 3 {
			set.Ticks, tick = append(set.Ticks, tick.In(s.rule.Zone())), s.rule.Next(tick)
		}
		return nil
	})
	return set, err
}

// times is when a schedule runs.
type times struct {
	rule                  recurrence.Rule
	now, nextAt, pausedAt time.Time
	isPaused              bool
	unfinishedJob         uint64
}

// readTimes locks the row.
func readTimes(ctx context.Context, tx client.Tx, name string) (s times, err error) {
	var spec recurrence.Spec
	var now, nextAt, pausedAt int64
	found, err := tx.One(ctx, `SELECT s.every_s, s.cron, s.timezone, UNIX_TIMESTAMP(), `+inSeconds("next_at")+`, `+inSeconds("paused_at")+`, s.paused,
		IF(`+isFree+`, 0, s.job_id) FROM {pool_schedules} s WHERE s.name = ? FOR UPDATE`,
		[]any{recurrence.NameOf(name)}, &spec.EveryS, &spec.Cron, &spec.Timezone, &now, &nextAt, &pausedAt, &s.isPaused, &s.unfinishedJob)
	if !found {
		return s, orUnknown(err, name)
	}
	s.now, s.nextAt, s.pausedAt = time.Unix(now, 0).UTC(), time.Unix(nextAt, 0).UTC(), time.Unix(pausedAt, 0).UTC()
	s.rule, err = recurrence.Parse(spec)
	return s, err
}

func orUnknown(err error, name string) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("no schedule has the name %.200q; `schedule list` shows those that there are. The recurring work of a site is paused with `pause --handler`", name)
}

// Remove leaves the jobs that it has added.
func (t Table) Remove(ctx context.Context, name string) error {
	return t.change(ctx, `DELETE FROM {pool_schedules}`, name)
}

// Pause has it add no more.
func (t Table) Pause(ctx context.Context, name string) error {
	return t.change(ctx, `UPDATE {pool_schedules} SET paused_at = IF(paused, paused_at, NOW()), paused = TRUE, missed_at = NULL, fault = '', retry_at = NULL`, name)
}

func (t Table) change(ctx context.Context, statement, name string) error {
	if matched, err := t.DB.Exec(ctx, statement+` WHERE name = ?`, recurrence.NameOf(name)); matched == 0 {
		return orUnknown(err, name)
	}
	return nil
}

// Resume goes on with the next tick. Those that have passed in the pause are not made up for.
func (t Table) Resume(ctx context.Context, name string) error {
	return t.DB.Transact(ctx, func(tx client.Tx) error {
		s, err := readTimes(ctx, tx, name)
		if err != nil || !s.isPaused {
			return err
		}
		plan := s.rule.PlanFor(s.now, s.rule.AfterPause(s.nextAt, s.pausedAt, s.now))
		_, err = tx.Exec(ctx, `UPDATE {pool_schedules} SET paused = FALSE, valid_from = IF(?, valid_from, ?), next_at = ? WHERE name = ?`,
			plan.NextAt.Equal(s.nextAt), dateTime(plan.ValidFrom), dateTime(plan.NextAt), recurrence.NameOf(name))
		return err
	})
}

// Rehearse tries the statements of a tick, if there is any schedule, and changes nothing.
func (t Table) Rehearse(ctx context.Context) (hasAny bool, err error) {
	if hasAny, err = t.DB.One(ctx, `SELECT 1 FROM {pool_schedules} LIMIT 1`, nil, new(int)); err != nil {
		return false, fmt.Errorf("read the schedules: %w", err)
	}
	if !hasAny {
		return false, nil
	}
	for _, r := range []jobtable.Rehearsal{
		{Purpose: "move a schedule on", Statement: `UPDATE {pool_schedules} SET job_id = 0 WHERE name = ''`},
		{Purpose: "add a schedule's job", Statement: `INSERT INTO {jobs} (handler, payload) SELECT '', '' FROM DUAL WHERE FALSE`},
		{Purpose: "keep its key", Statement: `INSERT INTO {keys} (hash, name, job_id) SELECT '', '', 0 FROM DUAL WHERE FALSE ON DUPLICATE KEY UPDATE job_id = 0`},
	} {
		if _, err := t.DB.Exec(ctx, r.Statement); err != nil {
			return true, fmt.Errorf("%s: %w", r.Purpose, err)
		}
	}
	return true, nil
}
