package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// schedule is one that ticks through the whole run.
type schedule struct {
	store.Periodic
	// prefix is that of its tables, and firstAt its first tick.
	prefix, firstAt string
	// ticks is how many the pools have dealt with, and jobs how many they have added for those.
	ticks, jobs int
	// isCurrent says that they had caught up when the faults were over.
	isCurrent bool
}

func (s *soak) addSchedules() error {
	prefixes := s.queuePrefixes()
	for i, periodic := range []store.Periodic{
		// The clock is never set back by a whole interval of these two, so they repeat no tick.
		{Name: "all in go", Every: 7 * time.Second, CatchUp: store.CatchUpAll, Job: store.Job{Handler: "go"}},
		{Name: "all resident", Every: 7 * time.Second, CatchUp: store.CatchUpAll, Job: store.Job{Handler: resident}},
		{Name: "slower than its ticks", Every: time.Second, Job: store.Job{Handler: resident}},
	} {
		// The ledger's group shows an overlap. The pools know nothing of it.
		do := script.Script{Group: periodic.Name, Limit: 1, Sleep: 20 * time.Millisecond}
		if periodic.CatchUp != store.CatchUpAll {
			do.Sleep = periodic.Every + 300*time.Millisecond
		}
		periodic.Job.Payload, periodic.Job.MaxAttempts, periodic.Job.Queue, periodic.Job.Priority = do.JSON(), 50, "urgent", 3
		added := &schedule{Periodic: periodic, prefix: prefixes[i%len(prefixes)]}
		if err := s.addSchedule(added); err != nil {
			return err
		}
		s.schedules = append(s.schedules, added)
	}
	return nil
}

func (s *soak) addSchedule(added *schedule) error {
	// On a network's site, a pool makes the table once it has seen the plugin.
	testbed.Eventually(time.Minute, func() bool { return s.count("SELECT COUNT(*) FROM "+added.table()) >= 0 })
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	return errors.Join(store.Schedule(context.Background(), tx, added.prefix+"jobs", added.Periodic),
		tx.QueryRow("SELECT next_at FROM "+added.table()+" WHERE name = ?", added.Name).Scan(&added.firstAt), tx.Commit())
}

func (sc *schedule) table() string { return sc.prefix + "pool_schedules" }

// pauseSchedules lets each catch up first.
func (s *soak) pauseSchedules() error {
	for _, sc := range s.schedules {
		sc.isCurrent = testbed.Eventually(time.Minute, func() bool {
			return s.count("SELECT next_at > NOW() FROM "+sc.table()+" WHERE name = '"+sc.Name+"'") == 1
		})
		if _, err := s.db.Exec("UPDATE "+sc.table()+" SET paused = TRUE WHERE name = ?", sc.Name); err != nil {
			return err
		}
	}
	return nil
}

// readSchedules also plans their jobs, so that the checks of all jobs hold for them.
func (s *soak) readSchedules() (err error) {
	for _, sc := range s.schedules {
		sc.ticks = s.count(fmt.Sprintf("SELECT TIMESTAMPDIFF(SECOND, '%s', next_at) DIV every_s FROM %s WHERE name = '%s'", sc.firstAt, sc.table(), sc.Name))
		err = errors.Join(err, s.eachRow("SELECT id FROM "+sc.prefix+"jobs WHERE payload LIKE '%"+sc.Name+"%'", func(rows *sql.Rows) error {
			var id uint64
			err := rows.Scan(&id)
			s.plans[id], sc.jobs = plan{status: completed}, sc.jobs+1
			return err
		}))
	}
	return err
}

func (r *record) wrongTicks() (breaches []string) {
	for _, sc := range r.schedules {
		switch {
		case !sc.isCurrent || sc.jobs == 0:
			breaches = append(breaches, fmt.Sprintf("the schedule %q has stopped, after %d jobs", sc.Name, sc.jobs))
		case sc.CatchUp == store.CatchUpAll && sc.jobs != sc.ticks:
			breaches = append(breaches, fmt.Sprintf("the schedule %q has %d jobs for %d ticks", sc.Name, sc.jobs, sc.ticks))
		}
	}
	return breaches
}
