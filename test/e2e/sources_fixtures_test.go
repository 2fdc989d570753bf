//go:build wordpress || host

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// task is a job of the suite in sources_test.go. It adds the line "at NAME" to the file "notes" in the test's directory,
// waits for a file NAME there, and adds "past NAME". Its name is in its payload.
type task struct {
	name string
	// fails has it then fail for good, and say "no stock", unless there is a file "mended".
	fails bool
	// isLater has it due in an hour.
	isLater bool
}

// sourceFixture is all that the suite knows of a source.
type sourceFixture struct {
	// setUp makes a parallel test's database and directory, where no job is due.
	setUp func(*testing.T) *site
	// add stores jobs.
	add func(*site, ...task)
	// state is what the source itself has stored of a job.
	state func(s *site, name string) string
	// countClaims is a query.
	countClaims string
	// connectAt is a variable that has a pool reach the database at that address.
	connectAt func(s *site, address string) string

	// These are the states that it promises.
	waiting, completed, failed       string
	cancelledWaiting, cancelledInRun string
	// killed is where a job ends up whose worker or pool was killed under it, and runsAgain whether it gets there by a second run.
	killed    string
	runsAgain bool
	// failedStatus is what list and status call a job that has failed for good.
	failedStatus string
	// labels is what its series of a metric have.
	labels string
}

// sourceFixtures has one for each source, by its name.
var sourceFixtures = map[string]sourceFixture{
	"queuety": {
		setUp: func(t *testing.T) *site {
			s := &site{queue: newQueue(t)}
			s.shell("probe", `IFS='"' read -r _ _ _ name _ _ _ fails _
				echo "at $name" >> notes
				until [ -e "$name" ]; do sleep 0.01; done
				echo "past $name" >> notes
				[ "$fails" = false ] || [ -e mended ] || { echo 'no stock' >&2; exit 1; }`)
			return s
		},
		add: func(s *site, tasks ...task) {
			for _, t := range tasks {
				j := job{Handler: "probe", Payload: fmt.Appendf(nil, `{"name":%q,"fails":"%t"}`, t.name, t.fails)}
				if t.fails {
					j.MaxAttempts = 1
				}
				if t.isLater {
					j.Delay = time.Hour
				}
				s.add(j, do{})
			}
		},
		state: func(s *site, name string) string {
			return s.query("SELECT status, attempts FROM {jobs} WHERE INSTR(payload, ?)", `"`+name+`"`)
		},
		countClaims: "SELECT COUNT(*) FROM {pool_claims}",
		connectAt:   func(s *site, address string) string { return "QUEUETY_DSN=" + s.db.DSN(address) },

		waiting: "pending 0", completed: "completed 1", failed: "buried 1",
		cancelledWaiting: "buried 0", cancelledInRun: "buried 1",
		killed: "completed 2", runsAgain: true,
		failedStatus: "buried",
		labels:       `queue="default"`,
	},
	"actions": {
		setUp: func(t *testing.T) *site {
			s := newActionSite(t)
			// The real plugin has actions of its own, one of which it adds again until its tables count as migrated.
			s.php(`update_option('action_scheduler_migration_status', 'complete');`)
			s.exec("UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = UTC_TIMESTAMP() + INTERVAL 1 DAY")
			return s
		},
		add: addInPHP(action, "as_schedule_single_action"),
		state: func(s *site, name string) string {
			return s.query("SELECT status, attempts FROM wp_actionscheduler_actions WHERE INSTR(args, ?)", quoted(name))
		},
		// A pool's marker has a claim too, which is no job's.
		countClaims: `SELECT (` + countHookClaims + `) + COUNT(*) FROM wp_actionscheduler_claims
			WHERE claim_id NOT IN (SELECT claim_id FROM wp_actionscheduler_actions WHERE hook = 'queuety_pool_is_running')`,
		connectAt: connectSiteAt,

		waiting: "pending 0", completed: "complete 1", failed: "failed 1",
		cancelledWaiting: "canceled 0", cancelledInRun: "failed 1",
		killed:       "failed 1",
		failedStatus: "failed",
		labels:       `queue="actions",source="actions"`,
	},
	"cron": {
		setUp: newPlainSite,
		add:   addInPHP(event, "wp_schedule_single_event"),
		state: func(s *site, name string) string {
			return s.query("SELECT IF(INSTR(option_value, ?), 'scheduled', 'gone') FROM wp_options WHERE option_name = 'cron'", quoted(name))
		},
		countClaims: countHookClaims,
		connectAt:   connectSiteAt,

		waiting: "scheduled", completed: "gone", failed: "gone",
		cancelledWaiting: "gone", cancelledInRun: "gone",
		killed:       "gone",
		failedStatus: "failed",
		labels:       `queue="cron",source="cron"`,
	},
}

// addInPHP makes a fixture's add from a function that returns the PHP which stores one job, and the name of the one of PHP that takes a time.
func addInPHP(store func(hook, code string) string, schedule string) func(*site, ...task) {
	return func(s *site, tasks ...task) {
		var program strings.Builder
		for _, t := range tasks {
			code := "gate(" + quoted(t.name) + ");"
			if t.fails {
				code += `is_file(path('mended')) || throw new \Exception('no stock');`
			}
			if t.isLater {
				fmt.Fprintf(&program, `%s(time() + 3600, 'probe', [%s]);`, schedule, quoted(code))
			} else {
				program.WriteString(store("probe", code))
			}
		}
		s.php(program.String())
	}
}

func connectSiteAt(_ *site, address string) string { return "SITE_DB_HOST=" + address }
