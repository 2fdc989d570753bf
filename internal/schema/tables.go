// Package schema makes the pool's own tables, and migrates those that an earlier release has left.
// docs/architecture.md describes the tables, and docs/upgrading.md what an operator sees of a migration.
package schema

// Version is the layout that this build reads and writes.
const Version = 2

const tableOptions = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci"

// table is a name as statements have it, and its columns and keys.
type table struct{ name, columns string }

func (t table) definition() string { return t.name + " " + t.columns }

// Set is tables that share a version.
type Set struct {
	// versions has the one row Version. While a migration is under way it also has the version before.
	versions table
	// unversioned is the table that a pool of version 1 could make without recording a version.
	unversioned table
	tables      []table
	migration   migration
}

// Every pool has one of the first two. They share their version, so a migration of Fleet takes along any tables of Jobs.
var (
	// Fleet is what a pool reports to.
	Fleet = &Set{versions: siteVersions, unversioned: machines, tables: []table{machines, receivers}, migration: ofSite}
	// Jobs is Fleet, and all that goes with a table of jobs.
	Jobs = &Set{versions: siteVersions, unversioned: machines, tables: []table{machines, receivers, claims, limits, notes, leases, keys, pauses, schedules}, migration: ofSite}
	// Hooks is for actions and events. All the sites of a network share it, so it has a version of its own.
	Hooks = &Set{
		versions: hookVersions, unversioned: hookClaims, tables: []table{hookClaims, hookTallies, hookFailures, hookRuns, hookEvents, hookPauses}, migration: ofHooks,
	}
)

const (
	versionColumns = `(version INT UNSIGNED NOT NULL, PRIMARY KEY (version))`
	pauseColumns   = `(blog BIGINT UNSIGNED NOT NULL, source VARBINARY(16) NOT NULL, name VARBINARY(1020) NOT NULL,
		paused_at DATETIME NOT NULL, PRIMARY KEY (blog, source, name))`
)

var (
	siteVersions = table{"{schema}", versionColumns}
	hookVersions = table{"{hook_schema}", versionColumns}

	machines = table{"{machines}", `(identity BINARY(32) NOT NULL, machine VARCHAR(255) NOT NULL, run VARCHAR(64) NOT NULL,
		queues TEXT NOT NULL, jobs BIGINT NOT NULL, failed BIGINT NOT NULL, working_us BIGINT NOT NULL,
		waiting_us BIGINT NOT NULL, queued_s BIGINT NOT NULL, reading TEXT NOT NULL,
		write_id BIGINT UNSIGNED NOT NULL, written_at DATETIME(3) NOT NULL, PRIMARY KEY (identity))`}

	// The book is JSON: what a receiver of notices has been told, and is yet to be. The revision counts its writes.
	receivers = table{"{receivers}", `(identity BINARY(32) NOT NULL, revision BIGINT NOT NULL, book MEDIUMBLOB NOT NULL, PRIMARY KEY (identity))`}

	pauses     = table{"{pauses}", pauseColumns}
	hookPauses = table{"{hook_pauses}", pauseColumns}

	// The slot is zero for a holder's own row, and the job's id for each job of its bundle. It leads the key, so that
	// a search for a job's claim reads one row for each holder however large the bundles are, and needs no second index.
	claims = table{"{claims}", `(slot BIGINT UNSIGNED NOT NULL, owner BIGINT UNSIGNED NOT NULL, token BIGINT UNSIGNED NOT NULL,
		job_id BIGINT UNSIGNED NOT NULL, attempt TINYINT UNSIGNED NOT NULL,
		state ENUM('running', 'recorded', 'bundle', 'bundled', 'given up', 'giving up') NOT NULL DEFAULT 'running',
		result VARCHAR(16) NOT NULL DEFAULT '', handed_over BOOL NOT NULL DEFAULT FALSE, expires_at DATETIME(3) NOT NULL,
		PRIMARY KEY (slot, owner))`}

	limits = table{"{limits}", `(kind VARCHAR(16) NOT NULL, name VARCHAR(255) NOT NULL, slot BIGINT NOT NULL,
		turn BIGINT NOT NULL DEFAULT 0, busy_until DATETIME(6) NOT NULL, PRIMARY KEY (kind, name, slot))`}

	// The name is a lock's owner, a duty, or the attempt whose refunds are counted.
	notes = table{"{notes}", `(kind ENUM('lock', 'duty', 'refunds') NOT NULL, job_id BIGINT UNSIGNED NOT NULL, name VARBINARY(255) NOT NULL,
		times INT UNSIGNED NOT NULL DEFAULT 0, done BOOL NOT NULL DEFAULT FALSE, lock_table VARCHAR(64) NOT NULL DEFAULT '',
		expires_at DATETIME NOT NULL, PRIMARY KEY (kind, job_id, name))`}

	// The subject is the id of what a lease is on, where its name is not enough.
	leases = table{"{leases}", `(name VARBINARY(32) NOT NULL, subject BIGINT UNSIGNED NOT NULL DEFAULT 0,
		holder BIGINT UNSIGNED NOT NULL DEFAULT 0, expires_at DATETIME(6) NOT NULL, PRIMARY KEY (name, subject))`}

	// Programs that were built with any release's store.Dispatch write this one, so its columns must stay.
	keys = table{"{keys}", `(hash VARBINARY(64) NOT NULL, name VARBINARY(1020) NOT NULL, job_id BIGINT UNSIGNED NOT NULL, PRIMARY KEY (hash))`}

	// So do programs with store.Schedule. It sets the columns up to former_next_at, and package periodic says what the rest mean.
	schedules = table{"{pool_schedules}", `(name VARCHAR(191) COLLATE utf8mb4_bin NOT NULL, every_s INT UNSIGNED NOT NULL, cron VARCHAR(255) NOT NULL, timezone VARCHAR(64) NOT NULL,
		catch_up VARCHAR(16) NOT NULL, queue VARCHAR(64) NOT NULL, handler VARCHAR(255) NOT NULL, payload MEDIUMTEXT NOT NULL, priority TINYINT NOT NULL,
		max_attempts TINYINT UNSIGNED NOT NULL, delay_s BIGINT NOT NULL, concurrency_group VARCHAR(191) NOT NULL, concurrency_limit SMALLINT UNSIGNED NOT NULL,
		cost_units INT UNSIGNED NOT NULL, unique_key VARCHAR(255) NOT NULL, next_at DATETIME NOT NULL, valid_from DATETIME NOT NULL,
		former_next_at DATETIME NULL, former_valid_from DATETIME NULL, paused BOOL NOT NULL DEFAULT FALSE, paused_at DATETIME NULL,
		job_id BIGINT UNSIGNED NOT NULL DEFAULT 0, added_at DATETIME NULL, succeeded_at DATETIME NULL, failed_id BIGINT UNSIGNED NOT NULL DEFAULT 0,
		missed_at DATETIME NULL, missed_tick DATETIME NULL, fault VARCHAR(1000) NOT NULL DEFAULT '', retry_at DATETIME NULL,
		PRIMARY KEY (name), KEY next_at (paused, next_at), KEY valid_from (paused, valid_from), KEY job_id (job_id))`}

	// There is a row for each place in a line that is taken, so that the keys keep the limits across pools.
	// Slow is zero while a job has its place, and otherwise numbers the slow jobs that have left that place.
	hookClaims = table{"{hook_claims}", `(blog BIGINT UNSIGNED NOT NULL, source VARBINARY(16) NOT NULL, line VARBINARY(191) NOT NULL,
		place INT NOT NULL, slow INT UNSIGNED NOT NULL DEFAULT 0, sole_hook BINARY(32) NULL, owner BIGINT UNSIGNED NOT NULL, pool BIGINT UNSIGNED NOT NULL,
		job_id BIGINT UNSIGNED NOT NULL DEFAULT 0, hook VARBINARY(1024) NOT NULL DEFAULT '',
		action_claim BIGINT UNSIGNED NOT NULL DEFAULT 0, keeps_action_claim BOOL NOT NULL DEFAULT FALSE, failure BLOB NULL,
		cancelled BOOL NOT NULL DEFAULT FALSE, handed_over BOOL NOT NULL DEFAULT FALSE, looks INT NOT NULL DEFAULT 0, expires_at DATETIME(3) NOT NULL,
		PRIMARY KEY (blog, source, line, place, slow), UNIQUE KEY owner (owner), UNIQUE KEY sole_hook (blog, sole_hook))`}

	hookTallies = table{"{hook_tallies}", `(minute DATETIME NOT NULL, blog BIGINT UNSIGNED NOT NULL, source VARBINARY(16) NOT NULL,
		hook VARBINARY(255) NOT NULL, pool BIGINT UNSIGNED NOT NULL, completed BIGINT NOT NULL, failed BIGINT NOT NULL,
		queued_s BIGINT NOT NULL, durations TEXT NOT NULL, PRIMARY KEY (minute, blog, source, hook, pool))`}

	hookFailures = table{"{hook_failures}", `(failed_at DATETIME(6) NOT NULL, blog BIGINT UNSIGNED NOT NULL, source VARBINARY(16) NOT NULL,
		job_id BIGINT UNSIGNED NOT NULL, hook VARCHAR(255) NOT NULL, duration_ms BIGINT NOT NULL, error_message TEXT NOT NULL,
		error_trace TEXT NOT NULL, context TEXT NOT NULL, PRIMARY KEY (blog, source, job_id, failed_at), KEY failed_at (failed_at))`}

	// The tallies are kept for a week, and a hook may recur less often.
	hookRuns = table{"{hook_runs}", `(hook VARCHAR(255) NOT NULL, blog BIGINT UNSIGNED NOT NULL, source VARBINARY(16) NOT NULL,
		completed_at DATETIME(3) NOT NULL, usual_ms BIGINT NOT NULL, PRIMARY KEY (hook, blog, source))`}

	// WordPress forgets an event as it starts. This has one while it runs, after it has failed, and while it waits for a retry.
	hookEvents = table{"{hook_events}", `(blog BIGINT UNSIGNED NOT NULL, job_id BIGINT UNSIGNED NOT NULL, hook BLOB NOT NULL,
		args MEDIUMBLOB NULL, readable_args MEDIUMTEXT NOT NULL, due_at DATETIME NOT NULL, started_at DATETIME NOT NULL,
		earlier_attempts INT NOT NULL DEFAULT 0, has_failed BOOL NOT NULL DEFAULT FALSE, retry_at DATETIME NULL, PRIMARY KEY (blog, job_id))`}
)
