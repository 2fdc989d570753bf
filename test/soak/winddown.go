package main

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// countWaiting leaves out jobs that wait for another, since the links behind a chain's buried one wait for good.
const countWaiting = `SELECT COUNT(*) FROM {jobs} j LEFT JOIN {jobs} parent ON parent.id = j.depends_on
	WHERE j.status = 'pending' AND (parent.id IS NULL OR parent.status = 'completed')`

// windDown lets the work end, stops the pools, and records what is left.
func (s *soak) windDown() error {
	if err := errors.Join(s.pauseSchedules(), s.awaitEndOfWork()); err != nil {
		return err
	}
	for _, slot := range s.slots {
		s.stopPool(slot)
	}
	connections := "SELECT COUNT(*) FROM information_schema.processlist WHERE user = '" + testbed.User + "'"
	testbed.Eventually(15*time.Second, func() bool {
		s.processes, s.connections = testbed.Marked(s.mark()), s.count(connections)
		return len(s.processes) == 0 && s.connections == 0
	})
	s.claims = s.countOnEachQueue("SELECT COUNT(*) FROM {pool_claims}")
	if s.site != nil {
		if err := s.readHooks(); err != nil {
			return err
		}
	}
	return errors.Join(s.readJobs(), s.readHistories(), s.readWork(), s.readSchedules())
}

// awaitEndOfWork gives up silently: the checks say what is missing.
func (s *soak) awaitEndOfWork() error {
	// Housekeeping holds no claim, so with an empty queue it still gets this long to end a batch or a workflow.
	const housekeepingTime = 4 * lease
	began, busyAt := time.Now(), time.Now()
	for ; time.Since(began) < 2*time.Minute && time.Since(busyAt) < housekeepingTime; time.Sleep(250 * time.Millisecond) {
		if s.site != nil {
			if err := s.dispatch(nil); err != nil {
				return err
			}
		}
		hasHookWork := s.site != nil && s.count(s.countHookWork()) != 0
		if hasHookWork || s.countOnEachQueue("SELECT ("+countWaiting+") + (SELECT COUNT(*) FROM {jobs} WHERE status = 'processing') + (SELECT COUNT(*) FROM {pool_claims})") != 0 {
			busyAt = time.Now()
			continue
		}
		if err := s.readWork(); err != nil {
			return err
		}
		if runs := s.runs(); len(s.missingParts(runs))+len(s.wrongOutcomes(runs)) == 0 {
			break
		}
	}
	return nil
}

// count is -1 while the database is down.
func (s *soak) count(query string) int {
	n := -1
	_ = s.db.QueryRow(testbed.Tables.Replace(query)).Scan(&n)
	return n
}

// countOnEachQueue adds up a count over the sites that have Queuety.
func (s *soak) countOnEachQueue(query string) int {
	return s.count("SELECT (" + strings.Join(s.onEachQueue(query), ") + (") + ")")
}

func (s *soak) onEachQueue(query string) (queries []string) {
	for _, prefix := range s.queuePrefixes() {
		queries = append(queries, strings.NewReplacer("{", prefix, "}", "").Replace(query))
	}
	return queries
}

func (s *soak) eachRowOfEachQueue(query string, read func(*sql.Rows) error) (err error) {
	for _, ofSite := range s.onEachQueue(query) {
		err = errors.Join(err, s.eachRow(ofSite, read))
	}
	return err
}

func (s *soak) eachRow(query string, read func(*sql.Rows) error) error {
	rows, err := s.db.Query(testbed.Tables.Replace(query))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := read(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *soak) readJobs() error {
	const query = `SELECT j.id, j.handler, j.status, j.attempts, COALESCE(w.name, '') FROM {jobs} j LEFT JOIN {workflows} w ON w.id = j.workflow_id`
	return s.eachRowOfEachQueue(query, func(rows *sql.Rows) error {
		var id uint64
		job := &row{}
		err := rows.Scan(&id, &job.handler, &job.status, &job.attempts, &job.workflow)
		s.jobs[id] = job
		return err
	})
}

func (s *soak) readHistories() error {
	const query = `SELECT job_id, event, COALESCE(JSON_UNQUOTE(JSON_EXTRACT(context, '$.run')), '?'),
		JSON_EXTRACT(context, '$.skipped') IS NOT NULL, COALESCE(LEFT(error_message, 120), '')
		FROM {logs} WHERE job_id IS NOT NULL AND event IN ('started', 'completed', 'failed', 'buried') ORDER BY id`
	return s.eachRowOfEachQueue(query, func(rows *sql.Rows) error {
		var id uint64
		var event, pool, message string
		var skipped bool
		if err := rows.Scan(&id, &event, &pool, &skipped, &message); err != nil {
			return err
		}
		job := s.jobs[id]
		if job == nil {
			return fmt.Errorf("job %d has log rows, and no row of its own", id)
		}
		switch {
		case event == "started":
			job.claimedBy, event = append(job.claimedBy, pool), "claimed by "+pool
		case skipped:
			job.skipped, event = true, "skipped"
		case message != "":
			event = fmt.Sprintf("%s %q", event, message)
		}
		job.history = append(job.history, event)
		return nil
	})
}

// readWork reads the ledger, and how the PHP work stands.
func (s *soak) readWork() error {
	s.ledger = script.Read(s.dir)
	if s.site == nil {
		return nil
	}
	for _, query := range []string{
		`SELECT name, status FROM {workflows}`,
		`SELECT name, IF(finished_at IS NULL, 'unfinished', CONCAT('finished with ', failed_jobs, ' failed')) FROM {batches}`,
		`SELECT CONCAT(JSON_UNQUOTE(JSON_EXTRACT(payload, '$.work')), '.', JSON_UNQUOTE(JSON_EXTRACT(payload, '$.part'))), status
			FROM {jobs} WHERE handler LIKE 'Soak%Job'`,
	} {
		err := s.eachRow(query, func(rows *sql.Rows) error {
			var name, outcome string
			err := rows.Scan(&name, &outcome)
			s.outcomes[name] = outcome
			return err
		})
		if err != nil {
			return err
		}
	}
	s.locks = nil
	return s.eachRow("SELECT lock_key FROM {locks}", func(rows *sql.Rows) error {
		var key string
		err := rows.Scan(&key)
		s.locks = append(s.locks, key)
		return err
	})
}
