package store

import (
	"fmt"
	"strings"
)

// rehearsal is a statement like one that a pool makes, which matches no row.
type rehearsal struct{ purpose, statement string }

func usesIndex(table, index string) rehearsal {
	return rehearsal{"use the index " + index, "SELECT 1 FROM " + table + " FORCE INDEX (" + index + ") LIMIT 0"}
}

var (
	// No job runs without these.
	onPluginTables = []rehearsal{
		usesIndex("{jobs}", "idx_queue_claim"),
		usesIndex("{jobs}", "idx_queue_status_available"),
		{"move a job's row", `UPDATE {jobs} SET status = 'processing', attempts = 1, reserved_at = NOW(), completed_at = NOW(),
			failed_at = NOW(), available_at = NOW(), error_message = '' WHERE id = 0`},
		{"write the log", insertLogs + ` SELECT 0` + strings.Repeat(", 0", logColumns-1) + ` FROM DUAL WHERE FALSE`},
	}
	onPoolTables = []rehearsal{
		{"lock a job's row", strings.Replace(lockClaimable.only, "?", "0", 1)},
		{"make a claim", `INSERT INTO {claims} (owner, token, job_id, attempt, expires_at) SELECT 0, 0, 0, 0, NOW() FROM DUAL WHERE FALSE`},
		{"renew a claim", `UPDATE {claims} SET expires_at = NOW(3) WHERE owner = 0`},
		{"end a claim", `DELETE FROM {claims} WHERE owner = 0`},
	}

	// Some jobs or commands need these.
	seldomOnPluginTables = []rehearsal{
		usesIndex("{jobs}", "idx_status"), usesIndex("{jobs}", "idx_reserved"), usesIndex("{jobs}", "idx_depends"),
		usesIndex("{jobs}", "idx_group_status"), usesIndex("{jobs}", "idx_batch"), usesIndex("{jobs}", "idx_workflow"),
		usesIndex("{logs}", "idx_job"), usesIndex("{logs}", "idx_handler"), usesIndex("{logs}", "idx_event"),
		{"take back a log row", `DELETE FROM {logs} WHERE id = 0`},
	}
	seldomOnPoolTables = []rehearsal{
		{"keep a limit", `INSERT INTO {limits} (kind, name, slot, busy_until) SELECT '', '', 0, NOW() FROM DUAL WHERE FALSE ON DUPLICATE KEY UPDATE turn = 0`},
		{"forget a limit", `DELETE FROM {limits} WHERE kind = ''`},
		{"report to the fleet", `UPDATE {machines} SET jobs = 0 WHERE identity = ''`},
	}
)

// Rehearse tries what a worker does for every job, as a worker does it, and changes nothing.
func (s *Session) Rehearse() error { return s.rehearse(onPluginTables, onPoolTables) }

// RehearseAll also tries what is seldom done. Where the pool's tables are yet to be made, it tries that instead of using them.
func (s *Session) RehearseAll(poolTablesExist bool) error {
	if poolTablesExist {
		return s.rehearse(onPluginTables, onPoolTables, seldomOnPluginTables, seldomOnPoolTables)
	}
	if err := s.rehearse(onPluginTables, seldomOnPluginTables); err != nil {
		return err
	}
	return s.transact(func() error {
		// The server checks the privilege as it prepares the statement, which is never run.
		if _, err := s.prepared("CREATE TABLE " + poolTables[0]); err != nil {
			return fmt.Errorf("make the pool's tables: %w", err)
		}
		return nil
	})
}

func (s *Session) rehearse(lists ...[]rehearsal) error {
	return s.transact(func() error {
		for _, list := range lists {
			for _, r := range list {
				if _, err := s.exec(r.statement); err != nil {
					return fmt.Errorf("%s: %w", r.purpose, err)
				}
			}
		}
		return s.rollback()
	})
}
