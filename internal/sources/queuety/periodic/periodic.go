// Package periodic turns the ticks of the pool's schedules into jobs. The plugin's own schedules are among the chores.
//
// Every pool does so, and none leads. One transaction locks a schedule's row, adds its job and moves next_at on, so a tick
// gets its job exactly once wherever a pool dies. All times are the database's. In the statements, s is a schedule.
package periodic

import (
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

const (
	// isOn leaves out a schedule whose tick has failed, with its fault, until retry_at.
	isOn = `s.paused = FALSE AND (s.retry_at IS NULL OR s.retry_at <= NOW())`
	// isFree says that its last job, job_id, has ended. One that an operator has buried still runs for as long as it is claimed.
	isFree = `(SELECT 1 FROM {jobs} j WHERE j.id = s.job_id AND ` + jobtable.IsUnfinished + `) IS NULL
		AND (SELECT 1 FROM {claims} c WHERE c.slot = 0 AND c.job_id = s.job_id LIMIT 1) IS NULL`
	// lastSuccess takes in the last job, whose end is copied to succeeded_at only by the next tick.
	lastSuccess = `COALESCE((SELECT j.completed_at FROM {jobs} j WHERE j.id = s.job_id AND j.status = 'completed'), s.succeeded_at)`
	// lastFailure is likewise the id of its latest job that was buried.
	lastFailure = `COALESCE((SELECT j.id FROM {jobs} j WHERE j.id = s.job_id AND j.status = 'buried'), s.failed_id)`

	fromNext = ` FROM {pool_schedules} s FORCE INDEX (next_at) WHERE ` + isOn
	// fromOutdated has those whose plan was made before the clock was set back.
	fromOutdated = ` FROM {pool_schedules} s FORCE INDEX (valid_from) WHERE ` + isOn + ` AND s.valid_from > NOW()`
	fromDue      = fromNext + ` AND s.next_at <= NOW() AND ` + isFree

	// IsLastJob holds for a job j that is still needed, to show how its schedule has last run.
	IsLastJob = `(SELECT 1 FROM {pool_schedules} s WHERE s.job_id = j.id LIMIT 1) IS NOT NULL`
)

// firstWait is the milliseconds until the first tick that meets the condition, and for which a job could be added.
func firstWait(condition string) string {
	return `(SELECT TIMESTAMPDIFF(MICROSECOND, NOW(3), s.next_at) DIV 1000` + fromNext + condition + ` AND ` + isFree + ` ORDER BY s.next_at LIMIT 1)`
}

// The expressions below name their own tables, so that one statement can ask about many sites. Each is NULL for none.

// FirstWaitIn is the milliseconds until the next tick.
func FirstWaitIn(tables database.Tables) string { return in(tables, firstWait("")) }

// FirstWaitSinceIn leaves out the ticks that have been due for longer than its argument, in microseconds.
func FirstWaitSinceIn(tables database.Tables) string {
	return in(tables, firstWait(` AND s.next_at >= NOW(6) - INTERVAL ? MICROSECOND`))
}

// AnyWorkIn says whether a Ticker would find anything to do.
func AnyWorkIn(tables database.Tables) string {
	return in(tables, `COALESCE((SELECT 1`+fromDue+` LIMIT 1), (SELECT 1`+fromOutdated+` LIMIT 1))`)
}

func in(tables database.Tables, expression string) string {
	return strings.NewReplacer(
		"{pool_schedules}", sqltext.QuoteName(database.SchedulesTableOf(tables.Jobs)),
		"{jobs}", sqltext.QuoteName(tables.Jobs), "{claims}", sqltext.QuoteName(tables.PoolPrefix+"claims"),
	).Replace(expression)
}
