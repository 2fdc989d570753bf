//go:build wordpress

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWordPressWaiterIsToldThoughAConnectionIsLostAfterTheCommit(t *testing.T) {
	t.Parallel()
	for name, awaited := range map[string]string{
		"a step": `Q::workflow('awaited')->then(Probe\First::class)->then(Probe\Second::class)->dispatch();`,
		"a wait": `Q::workflow('awaited')->then(Probe\First::class)->wait_for_signal('go')->dispatch(); Q::signal($awaited, 'go');`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.php(`$awaited = ` + awaited + `Q::workflow('waiter')->wait_for_workflow($awaited)->then(Probe\Third::class)->dispatch();`)
			// Only the first try to wake the waiter loses its connection. Its number stays used after the rollback.
			s.exec("CREATE TABLE tries (n INT AUTO_INCREMENT PRIMARY KEY)")
			s.exec(`CREATE TRIGGER cut BEFORE UPDATE ON {workflows} FOR EACH ROW IF OLD.status = 'waiting_for_workflows' THEN
				INSERT INTO tries VALUES (NULL);
				IF LAST_INSERT_ID() = 1 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 2013, MESSAGE_TEXT = 'Lost connection to server'; END IF;
			END IF`)
			s.run("flush")
			s.equal("the try that woke it", s.query("SELECT MIN(n) FROM tries"), 2)
			s.equal("workflows", s.query("SELECT status FROM {workflows}"), "completed; completed")
			s.equal("jobs that have not completed at their first attempt", s.query("SELECT id FROM {jobs} WHERE status <> 'completed' OR attempts <> 1"), "")
		})
	}
}

func TestWordPressActionThatDeadlocksWithADumpIsRefunded(t *testing.T) {
	s := newSite(t)
	s.php(`Q::machine('m')->state('one')->action(Probe\Action::class)->on('done', 'two')->state('two')->action(Probe\Action::class)->on('done', 'over')
		->state('over', Queuety\Enums\StateMachineStatus::Completed)->max_attempts(1)->dispatch(['gate' => 'go']);`)
	p := s.start()
	s.awaitNote("action")
	// The dump gets the jobs table, and waits for the machine's, which the action's transaction holds.
	locked := make(chan error)
	go func() {
		_, err := s.db.Exec(s.tables.Replace("LOCK TABLES {jobs} READ, {state_machines} READ; UNLOCK TABLES"))
		locked <- err
	}()
	s.awaitRows("1", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'LOCK TABLES%' AND state LIKE 'Waiting%'")
	s.open("go")
	s.must(<-locked)
	s.awaitEmpty()
	s.equal("the machine and its jobs", s.query("SELECT status FROM {state_machines}")+": "+s.tally(), "completed: completed 1 2")
	p.awaitLog("Deadlock")
}

func TestWordPressCompensationsGoOnPastOneThatDies(t *testing.T) {
	t.Parallel()
	const steps = `Q::workflow('w')->then(Probe\First::class)->compensate_with(Probe\Undo::class)->then(Probe\Second::class)->compensate_with(Bad::class)
		->then(Probe\First::class, 'again')->compensate_with(Good::class)`
	for name, test := range map[string]struct{ last, third, bad string }{
		"a step fails and one exits":  {`->then(Probe\Third::class)`, "throw", `['fault' => 'exit']`},
		"a step fails and one hangs":  {`->then(Probe\Third::class)`, "throw", `['gate' => 'never']`},
		"a step dies and one exits":   {`->then(Probe\Third::class)`, "exit", `['fault' => 'exit']`},
		"it is overdue and one hangs": {`->delay(seconds: 3600)->must_complete_within(3600)`, "", `['gate' => 'never']`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.callback("Bad", test.bad)
			s.callback("Good", "[]")
			s.php(steps + test.last + `->max_attempts(1)->compensate_on_failure()->dispatch(['do_third' => ['fault' => '` + test.third + `']]);
				Q::workflow('waiter')->wait_for_workflow(1)->dispatch();`)
			p := s.start("QUEUETY_MAX_EXECUTION_TIME=3", "--housekeeping=200ms")
			s.awaitRows("1", "SELECT current_step = 3 FROM {workflows} WHERE id = 1")
			s.exec("UPDATE {workflows} SET deadline_at = NOW() WHERE deadline_at IS NOT NULL")
			s.awaitRows("failed true; failed NULL", "SELECT status, JSON_EXTRACT(state, '$._compensated') FROM {workflows} ORDER BY id")
			s.equal("compensations", s.notes()[slices.Index(s.notes(), "good"):], "[good bad undo]")
			p.awaitLog("a compensation died")
		})
	}
}

func TestWordPressTablesThatThePluginCannotUseAreNamed(t *testing.T) {
	s := newSite(t)
	s.contains(s.run("doctor"), "it can read and write all its tables")
	s.php(threeSteps + `->max_attempts(200)->dispatch();`)
	s.exec("ALTER TABLE {workflows} ENGINE = MyISAM; DROP TABLE {workflow_events}")
	s.doctorFinds("fail", "workflows is MyISAM", "workflow_events' doesn't exist")
	s.start("QUEUETY_RETRY_BACKOFF=1").awaitUnready("workflow_events")
}

func TestWordPressDoctorFindsAPrivilegeThatOnlySomeJobsNeed(t *testing.T) {
	s := newSite(t)
	account := s.db.Name
	s.exec(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT SELECT, INSERT, DELETE, CREATE, ALTER ON %[1]s.* TO %[1]s", account, testbed.Password))
	for table := range strings.SplitSeq(s.query("SHOW TABLES"), "; ") {
		if !strings.HasSuffix(table, "_batches") {
			s.exec("GRANT UPDATE ON " + table + " TO " + account)
		}
	}
	s.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "'"+testbed.User+"'", "'"+account+"'", 1))
	s.doctorFinds("fail", "UPDATE", "batches")
}
