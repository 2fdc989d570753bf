package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
)

// schemaVersion is the layout of the pool's own tables.
const schemaVersion = 1

const (
	tableOptions = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci"
	serial       = "id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT"
	stampedNow   = "DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP"
)

// pluginTables are those of the plugin's tables that a worker touches. Their columns and indexes
// must stay the plugin's, so that it can be activated on them later.
var pluginTables = []string{
	`{jobs} (` + serial + `, queue VARCHAR(64) NOT NULL DEFAULT 'default', handler VARCHAR(255) NOT NULL,
		payload LONGTEXT NOT NULL, payload_hash VARCHAR(64), priority TINYINT NOT NULL DEFAULT 0,
		status ENUM('pending','processing','completed','failed','buried') NOT NULL DEFAULT 'pending',
		attempts TINYINT UNSIGNED NOT NULL DEFAULT 0, max_attempts TINYINT UNSIGNED NOT NULL DEFAULT 3,
		available_at ` + stampedNow + `, reserved_at DATETIME, completed_at DATETIME, failed_at DATETIME,
		error_message TEXT, workflow_id BIGINT UNSIGNED, step_index TINYINT UNSIGNED, depends_on BIGINT UNSIGNED,
		batch_id BIGINT UNSIGNED, concurrency_group VARCHAR(191), concurrency_limit SMALLINT UNSIGNED,
		cost_units INT UNSIGNED NOT NULL DEFAULT 1, heartbeat_data JSON, created_at ` + stampedNow + `,
		PRIMARY KEY (id),
		KEY idx_queue_status_available (queue, status, available_at, priority),
		KEY idx_queue_claim (queue, status, priority, id, available_at),
		KEY idx_status (status), KEY idx_status_completed (status, completed_at), KEY idx_reserved (status, reserved_at),
		KEY idx_handler_status (handler, status), KEY idx_group_status (concurrency_group, status),
		KEY idx_workflow (workflow_id, step_index), KEY idx_unique (handler, payload_hash, status),
		KEY idx_depends (depends_on), KEY idx_batch (batch_id))`,
	`{logs} (` + serial + `, job_id BIGINT UNSIGNED, workflow_id BIGINT UNSIGNED, step_index TINYINT UNSIGNED,
		handler VARCHAR(255) NOT NULL, queue VARCHAR(64) NOT NULL DEFAULT 'default',
		event ENUM('started','completed','failed','buried','retried','workflow_started','workflow_completed',
			'workflow_failed','workflow_paused','workflow_resumed','workflow_cancelled','workflow_rewound',
			'workflow_forked','workflow_deadline_exceeded','debug') NOT NULL,
		attempt TINYINT UNSIGNED, duration_ms INT UNSIGNED, memory_peak_kb INT UNSIGNED, error_message TEXT,
		error_class VARCHAR(255), error_trace TEXT, context JSON, created_at ` + stampedNow + `,
		PRIMARY KEY (id), KEY idx_job (job_id), KEY idx_workflow (workflow_id), KEY idx_handler (handler),
		KEY idx_event (event), KEY idx_created (created_at))`,
	`{queue_states} (queue VARCHAR(64) NOT NULL, paused TINYINT(1) NOT NULL DEFAULT 0, paused_at DATETIME,
		PRIMARY KEY (queue))`,
	`{workflows} (` + serial + `, name VARCHAR(255) NOT NULL,
		status ENUM('running','completed','failed','paused','waiting_for_signal','waiting_for_workflows','cancelled')
			NOT NULL DEFAULT 'running',
		state LONGTEXT NOT NULL, current_step TINYINT UNSIGNED NOT NULL DEFAULT 0, total_steps TINYINT UNSIGNED NOT NULL,
		parent_workflow_id BIGINT UNSIGNED, parent_step_index TINYINT UNSIGNED, started_at ` + stampedNow + `,
		completed_at DATETIME, failed_at DATETIME, error_message TEXT, deadline_at DATETIME,
		PRIMARY KEY (id), KEY idx_status (status), KEY idx_status_completed (status, completed_at),
		KEY idx_parent (parent_workflow_id), KEY idx_deadline (status, deadline_at))`,
	`{webhooks} (` + serial + `, event VARCHAR(64) NOT NULL, url VARCHAR(2048) NOT NULL, created_at ` + stampedNow + `,
		PRIMARY KEY (id), KEY idx_event (event))`,
}

// poolTables are the pool's own; docs/architecture.md describes them.
var poolTables = []string{
	`{claims} (owner BIGINT UNSIGNED NOT NULL, token BIGINT UNSIGNED NOT NULL, job_id BIGINT UNSIGNED NOT NULL,
		attempt TINYINT UNSIGNED NOT NULL, outcome VARCHAR(16) NOT NULL DEFAULT '', expires_at DATETIME(3) NOT NULL,
		PRIMARY KEY (owner))`,
	`{limits} (kind VARCHAR(16) NOT NULL, name VARCHAR(255) NOT NULL, slot BIGINT NOT NULL,
		turn BIGINT NOT NULL DEFAULT 0, busy_until DATETIME(6) NOT NULL, PRIMARY KEY (kind, name, slot))`,
	`{machines} (identity BINARY(32) NOT NULL, machine VARCHAR(255) NOT NULL, run VARCHAR(64) NOT NULL,
		queues TEXT NOT NULL, jobs BIGINT NOT NULL, failed BIGINT NOT NULL, working_us BIGINT NOT NULL,
		waiting_us BIGINT NOT NULL, queued_s BIGINT NOT NULL, reading TEXT NOT NULL,
		write_id BIGINT UNSIGNED NOT NULL, written_at DATETIME(3) NOT NULL, PRIMARY KEY (identity))`,
	`{schema} (version INT UNSIGNED NOT NULL, PRIMARY KEY (version))`,
}

// Migrate creates whichever of the plugin's five tables and the pool's own are missing.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.create(ctx, pluginTables); err != nil {
		return err
	}
	return s.Prepare(ctx)
}

// Prepare checks that the database can serve as the queue, and creates the pool's own tables on first use.
func (s *Store) Prepare(ctx context.Context) error {
	if err := s.Check(ctx); err != nil {
		return err
	}
	version, err := s.SchemaVersion(ctx)
	if err != nil || version == schemaVersion {
		return err
	}
	if err := s.create(ctx, poolTables); err != nil {
		return err
	}
	_, err = s.exec(ctx, s.db, "INSERT IGNORE INTO {schema} VALUES (?)", schemaVersion)
	return err
}

// SchemaVersion is the layout of the pool's own tables, or zero if they have not been created.
func (s *Store) SchemaVersion(ctx context.Context) (version int, err error) {
	_, err = s.one(ctx, s.db, "SELECT COALESCE(MAX(version), 0) FROM {schema}", nil, &version)
	if dberr.MissingTable(err) {
		return 0, nil
	}
	if version > schemaVersion {
		return version, fmt.Errorf("%w: the pool's tables are at version %d and this build knows %d; upgrade queuety-pool",
			dberr.ErrUnusable, version, schemaVersion)
	}
	return version, err
}

// Ping connects.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.db.PingContext(ctx); err != nil {
		return fmt.Errorf("connect to the database at %s: %w", s.config.Addr, err)
	}
	return nil
}

// Check connects, and looks for the plugin's tables and for SKIP LOCKED. It changes nothing.
func (s *Store) Check(ctx context.Context) error {
	if err := s.Ping(ctx); err != nil {
		return err
	}
	var version string
	if _, err := s.one(ctx, s.db, "SELECT VERSION()", nil, &version); err != nil {
		return fmt.Errorf("ask the server at %s for its version: %w", s.config.Addr, err)
	}
	if strings.Contains(version, "TiDB") {
		return fmt.Errorf("%w: TiDB ignores SKIP LOCKED, so jobs would run twice at once; use MySQL or MariaDB", dberr.ErrUnusable)
	}
	t := s.tables
	for _, table := range []string{t.Jobs, t.Logs, t.QueueStates, t.Workflows, t.Webhooks} {
		_, err := s.exec(ctx, s.db, "SELECT 1 FROM "+quoteName(table)+" LIMIT 0 FOR UPDATE SKIP LOCKED")
		switch {
		case dberr.MissingTable(err):
			return fmt.Errorf("%w: table %s is missing; run `queuety-pool migrate`, or check --db-prefix", dberr.ErrUnusable, table)
		case dberr.Syntax(err):
			return fmt.Errorf("%w: the server lacks SKIP LOCKED; use MySQL 8.0 or MariaDB 10.6, or later", dberr.ErrUnusable)
		case err != nil:
			return fmt.Errorf("check table %s: %w", table, err)
		}
	}
	return nil
}

func (s *Store) create(ctx context.Context, tables []string) error {
	for _, table := range tables {
		if _, err := s.exec(ctx, s.db, "CREATE TABLE IF NOT EXISTS "+table+tableOptions); err != nil {
			return fmt.Errorf("create tables on %s: %w", s.config.Addr, err)
		}
	}
	return nil
}
