//go:build wordpress

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newActionSite is a site with Action Scheduler and without Queuety.
func newActionSite(t *testing.T) *site {
	needActionScheduler(t)
	s := newPlainSite(t)
	s.must(s.wp.AddActionScheduler())
	return s
}

func needActionScheduler(t *testing.T) {
	if testbed.ActionSchedulerDir() == "" {
		t.Skip("ACTION_SCHEDULER_DIR does not name Action Scheduler")
	}
}

// action is PHP that enqueues the code.
func action(hook, code string) string {
	return fmt.Sprintf(`as_enqueue_async_action('%s', [%s]);`, hook, quoted(code))
}

// recurring is PHP that schedules the code for now and every hour.
func recurring(hook, code string) string {
	return fmt.Sprintf(`as_schedule_recurring_action(time(), 3600, '%s', [%s]);`, hook, quoted(code))
}

const (
	actionStates = "SELECT status, attempts FROM wp_actionscheduler_actions WHERE hook = ? ORDER BY action_id"
	countMarkers = "SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'queuety_pool_is_running'"
	ownRunner    = `echo ActionScheduler::runner()->run('own');`
)

func (s *site) actionLog(hook string) string {
	return s.query("SELECT message FROM wp_actionscheduler_logs JOIN wp_actionscheduler_actions USING (action_id) WHERE hook = ? ORDER BY log_id", hook)
}

func TestWordPressActionsRunOneAtATimeInOrderAcrossPools(t *testing.T) {
	s := newActionSite(t)
	want := s.php(`$order = [];
		for ($i = 0; $i < 300; $i++) {
			[$priority, $due] = [$i % 3 * 5, time() - 1000 + $i * 7 % 50];
			as_schedule_single_action($due, 'probe_' . $i % 4, ["note('+$i'); usleep(2000); note('-$i');"], 'group' . $i % 2, false, $priority);
			$order[] = [$priority, $due, $i];
		}
		sort($order); echo implode(' ', array_map(fn ($a) => "+$a[2] -$a[2]", $order));`)
	first, second := s.start("--workers=2"), s.start("--workers=2")
	s.awaitNoteCount(200)
	first.stop()
	third := s.start("--workers=2")
	s.awaitNoteCount(400)
	second.stop()
	s.awaitNoteCount(600)
	third.stop()
	s.equal("runs", strings.Join(s.notes(), " "), want)
	s.equal("what is left of claims", s.query("SELECT ("+countHookClaims+"), ("+countMarkers+"), (SELECT COUNT(*) FROM wp_actionscheduler_claims)"), "0 0 0")
}

func TestWordPressActionThatIsCancelledJustBeforeItsTurnIsPassedOver(t *testing.T) {
	s := newActionSite(t)
	want := s.php(`for ($i = 0; $i < 90; $i++) {
			$cancelNext = $i % 3 ? '' : "\\ActionScheduler::store()->cancel_action(\$GLOBALS['wpdb']->get_var(
				'SELECT MIN(action_id) FROM wp_actionscheduler_actions WHERE status = \"pending\" AND hook = \"probe\"'));";
			as_schedule_single_action(time() - 100 + $i, 'probe', ["note('$i'); $cancelNext"]);
		}
		echo implode(' ', array_filter(range(0, 89), fn ($i) => $i % 3 !== 1));`)
	s.run("flush", "--sources=actions")
	s.equal("runs", strings.Join(s.notes(), " "), want)
	s.equal("rows", s.query(`SELECT status, COUNT(*), SUM(attempts), SUM(status = 'canceled' AND claim_id <> 0) FROM wp_actionscheduler_actions
		WHERE hook = 'probe' GROUP BY status ORDER BY status`), "canceled 30 0 0; complete 60 60 0")
	s.equal("claims", s.query(countHookClaims), "0")
}

func TestWordPressActionsNamedByParallelRunBesideTheLine(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe", `gate('line');`) + action("probe", `note('behind');`) +
		action("probe_1", `gate('a');`) + action("probe_1", `gate('b');`) + action("probe_1", `note('third');`) +
		`as_enqueue_async_action('probe_2', ['gate("c");'], 'Mail'); as_enqueue_async_action('probe_3', ['gate("d");'], 'Mail');`)
	s.with("--parallel=*_1=2,group:mail=2", "--min-workers=1", "--max-workers=4")
	s.start()
	s.start()
	for _, gate := range []string{"line", "a", "b", "c", "d"} {
		s.awaitNote("at " + gate)
	}
	s.php(event("probe_5", `note('free');`))
	s.awaitNote("free")
	s.lacks(s.read("notes"), "behind", "third")
	s.open("a")
	s.awaitNote("third")
	s.open("line")
	s.awaitNote("behind")
}

func TestWordPressActionThatDiesIsFailedWithItsCauseAndRecurs(t *testing.T) {
	s := newActionSite(t)
	causes := map[string][2]string{
		"probe_1": {`throw new \Exception('no stock');`, "no stock"},
		"probe_2": {`exit(0);`, "exit() was called"},
		"probe_3": {`posix_kill(getmypid(), SIGKILL);`, "SIGKILL"},
		"probe_4": {`sleep(600);`, "time"},
		"probe_5": {`ini_set('memory_limit', '64M'); str_repeat('x', 256 << 20);`, "Allowed memory size"},
		"probe_6": {`trigger_error('boom', E_USER_ERROR);`, "boom"},
		"probe_7": {`wp_die('no licence');`, "no licence"},
		"probe_9": {`throw new \Exception("caf\xe9 closed");`, " closed"},
		"probe_8": {`$GLOBALS['wpdb']->query('START TRANSACTION');`, "transaction"},
	}
	for hook, c := range causes {
		s.php(recurring(hook, `note('`+hook+`');`+c[0]))
	}
	s.php(action("probe", `note('after');`))
	p := s.start("--timeouts=probe_4=1s")
	s.awaitNote("after")
	for hook, c := range causes {
		s.awaitRows("failed 1; pending 0", actionStates, hook)
		s.contains(s.actionLog(hook), c[1])
		p.awaitLine("action failed", `"source":"actions"`, hook, c[1])
	}
	s.equal("runs", len(s.notes()), len(causes)+1)
}

func TestWordPressActionThatReturnsIsCompletedOnceWhateverItLeaves(t *testing.T) {
	s := newActionSite(t)
	leftovers := []string{
		`$GLOBALS['wpdb']->close();`,
		`$GLOBALS['wpdb']->select('information_schema');`,
		`$GLOBALS['wpdb']->query('LOCK TABLES wp_posts READ');`,
		`$GLOBALS['wpdb']->dbh->multi_query('DO 0; SELECT 1; SELECT 2');`,
		`if (pcntl_fork() === 0) { return; } pcntl_wait($status);`,
		`if (pcntl_fork() === 0) { throw new \Exception('in the fork'); } pcntl_wait($status);`,
	}
	for _, store := range []string{"hybrid", "complete"} {
		s.exec("DELETE FROM wp_actionscheduler_actions")
		s.php(`update_option('action_scheduler_migration_status', '` + store + `');`)
		for i, code := range leftovers {
			s.php(recurring(fmt.Sprint("probe_", i), code))
		}
		s.run("flush", "--sources=actions")
		for i, code := range leftovers {
			s.equal(store+", after "+code, s.query(actionStates, fmt.Sprint("probe_", i)), "complete 1; pending 0")
		}
	}
}

func TestWordPressActionWithATransactionBehindUnreadResultsFails(t *testing.T) {
	s := newActionSite(t)
	leftovers := []string{
		`$db->multi_query('BEGIN; SELECT 1; SELECT 2');`,
		`$db->begin_transaction(); $GLOBALS['kept'] = $db->query('SELECT 1', MYSQLI_USE_RESULT);`,
	}
	for _, store := range []string{"hybrid", "complete"} {
		s.exec("DELETE FROM wp_actionscheduler_actions")
		s.php(`update_option('action_scheduler_migration_status', '` + store + `');`)
		for i, code := range leftovers {
			s.php(recurring(fmt.Sprint("probe_", i), `$db = $GLOBALS['wpdb']->dbh;`+code))
		}
		s.run("flush", "--sources=actions")
		for i, code := range leftovers {
			s.equal(store+", after "+code, s.query(actionStates, fmt.Sprint("probe_", i)), "failed 1; pending 0")
		}
	}
}

func TestWordPressActionThatSwitchesToAnotherSiteEndsOnItsOwn(t *testing.T) {
	s := newActionSite(t)
	s.becomeNetwork()
	_, err := s.wp.Eval(recurring("probe_1", `switch_to_blog(1);`)+recurring("probe_2", `switch_to_blog(1); throw new \Exception('no stock');`), "REQUEST_URI=/shop/")
	s.must(err)
	// IGNORE lets MySQL copy Action Scheduler's zero dates.
	s.exec("DELETE FROM wp_actionscheduler_actions; INSERT IGNORE INTO wp_actionscheduler_actions SELECT * FROM wp_2_actionscheduler_actions")
	s.run("flush", "--sources=actions", "--url=example.test/shop/")
	const states = "SELECT status FROM %sactionscheduler_actions WHERE hook LIKE 'probe%%' ORDER BY action_id"
	s.equal("its own site", s.query(fmt.Sprintf(states, "wp_2_")), "complete; failed; pending; pending")
	s.equal("the other", s.query(fmt.Sprintf(states, "wp_")), "pending; pending")
}

func TestWordPressActionOfADeadWorkerOrPoolIsNeverRunAgain(t *testing.T) {
	for cause, kill := range map[string]func(*site, *pool){
		"SIGKILL":  func(s *site, p *pool) { s.kill(p.workers()[0], syscall.SIGKILL) },
		"lease":    func(s *site, p *pool) { p.killWhole(); s.start() },
		"stopping": func(s *site, p *pool) { p.Signal(syscall.SIGTERM); <-p.Exited; s.start() },
	} {
		t.Run(cause, func(t *testing.T) {
			s := newActionSite(t)
			s.with("QUEUETY_LEASE=3s", "QUEUETY_DRAIN_TIMEOUT=100ms")
			s.php(recurring("probe", `gate('never');`) + action("probe_1", `note('next');`))
			p := s.start()
			s.awaitNote("at never")
			kill(s, p)
			s.awaitNote("next")
			s.equal("rows", s.query(actionStates, "probe"), "failed 1; pending 0")
			s.contains(s.actionLog("probe"), cause)
			s.equal("runs", s.notes(), []string{"at never", "next"})
		})
	}
}

func TestWordPressActionThatHasNotBegunIsFreed(t *testing.T) {
	s := newActionSite(t)
	s.with("QUEUETY_LEASE=3s")
	s.plugin("slow", `add_action('action_scheduler_before_execute', fn () => Hooked\gate('before'));`)
	s.php(action("probe", `note('ran');`))
	p := s.start()
	s.awaitNote("at before")
	p.killWhole()
	s.open("before")
	s.start()
	s.awaitRows("complete 1", actionStates, "probe")
	s.equal("runs", s.timesNoted("ran"), 1)
}

func TestWordPressActionThatDiesBeforeItBeginsKeepsItsTurn(t *testing.T) {
	s := newActionSite(t)
	s.plugin("once", `add_action('action_scheduler_before_execute', function ($id) {
		if (ActionScheduler::store()->fetch_action($id)->get_hook() === 'probe_1' && @mkdir(Hooked\path('died'))) { exit(1); }
	});`)
	s.php(action("probe_1", `note('first');`) + action("probe_2", `note('second');`))
	s.run("flush", "--workers=2")
	s.equal("order", s.notes(), []string{"first", "second"})
}

func TestWordPressLongActionOutlastsTheCleaner(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe", `gate('long');`))
	s.start()
	s.awaitNote("at long")
	s.exec("UPDATE wp_actionscheduler_actions SET last_attempt_gmt = UTC_TIMESTAMP() - INTERVAL 200 SECOND WHERE hook = 'probe'")
	s.awaitRows("1", "SELECT last_attempt_gmt > UTC_TIMESTAMP() - INTERVAL 100 SECOND FROM wp_actionscheduler_actions WHERE hook = 'probe'")
	s.open("long")
	s.awaitRows("complete 1", actionStates, "probe")
}

func TestWordPressActionSchedulersRunnersStayOutWhileAPoolIsHealthy(t *testing.T) {
	s := newActionSite(t)
	s.php(event("probe", `gate('busy');`))
	p := s.start()
	s.awaitNote("at busy")
	s.awaitRows("1", countMarkers)
	s.equal("taken beside a pool", s.php(action("probe_1", "")+ownRunner), 0)
	p.Signal(syscall.SIGTERM)
	s.awaitRows("0", countMarkers)
	s.php(ownRunner)
	s.equal("once it drains", s.query(actionStates, "probe_1"), "complete 1")
	s.open("busy")
	p.awaitExit(0)

	p = s.start()
	s.awaitRows("1", countMarkers)
	s.awaitRows("0", countHookClaims)
	p.killWhole()
	s.exec("UPDATE wp_actionscheduler_actions SET last_attempt_gmt = last_attempt_gmt - INTERVAL 92 SECOND WHERE claim_id <> 0")
	s.php(action("probe_2", "") + ownRunner)
	s.equal("once a dead pool's marker has lapsed", s.query(actionStates, "probe_2"), "complete 1")
}

func TestWordPressActionsWaitForARunnerOfTheSitesThatWasFirst(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe", `gate('own');`))
	own, err := testbed.Start(s.wp.Command(ownRunner, s.mark()))
	s.must(err)
	s.awaitNote("at own")
	s.php(action("probe_1", `note('second');`))
	s.start("--workers=2")
	s.awaitRows("1", countMarkers)
	s.php(event("probe_2", `note('event');`))
	s.awaitNote("event")
	s.open("own")
	s.awaitNote("second")
	<-own.Exited
	s.equal("order", s.notes(), []string{"at own", "event", "past own", "second"})
}

func TestWordPressOldActionsAreDeleted(t *testing.T) {
	s := newActionSite(t)
	s.php(`for ($i = 0; $i < 150; $i++) { as_enqueue_async_action('old', [$i]); }`)
	s.exec("UPDATE wp_actionscheduler_actions SET status = 'complete', last_attempt_gmt = '2020-01-01', scheduled_date_gmt = '2020-01-01' WHERE hook = 'old'")
	s.start("--housekeeping=1s")
	s.await("them to go", func() bool {
		// From 4.0 a daily action deletes them, which another schedules.
		s.exec("UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = '2020-01-01' WHERE hook LIKE 'action_scheduler_run_%' AND status = 'pending' AND claim_id = 0")
		return s.query(actionStates, "old") == ""
	})
}

func TestWordPressActionsThatSQLCannotSeeAreLeftToTheirRunner(t *testing.T) {
	for why, code := range map[string]string{
		"ActionScheduler_wpPostStore": `add_filter('action_scheduler_store_class', fn () => 'ActionScheduler_wpPostStore', 1000);`,
		"filters its claims":          `add_action('action_scheduler_before_process_queue', fn () => ActionScheduler::store()->set_claim_filter('exclude-groups', 'held'));`,
	} {
		t.Run(why, func(t *testing.T) {
			s := newActionSite(t)
			s.php(`update_option('action_scheduler_migration_status', 'complete');`)
			s.plugin("blind", code)
			s.php(`as_schedule_single_action(time() + 3600, 'probe', [], 'held');` + action("probe", `note('swept');`))
			p := s.start()
			s.awaitNote("swept")
			p.awaitLine("own runner is called", why)
			p.stop()
			s.equal("runs", s.notes(), []string{"swept"})
		})
	}
}

func TestWordPressCorruptActionStopsNoOther(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe_1", "") + action("probe_2", "") + action("probe_3", "") + action("blank", "") + action("nobodys", "") + action("probe", `note('after');`))
	s.exec("UPDATE wp_actionscheduler_actions SET status = 'PENDING' WHERE hook = 'probe_3'")
	s.exec("UPDATE wp_actionscheduler_actions SET hook = '' WHERE hook = 'blank'")
	s.exec("UPDATE wp_actionscheduler_actions SET args = '{broken' WHERE hook = 'probe_1'")
	s.exec("UPDATE wp_actionscheduler_actions SET schedule = 'O:4:\"Gone\":0:{' WHERE hook = 'probe_2'")
	p := s.start()
	s.awaitNote("after")
	p.stop()
	for _, hook := range []string{"probe_1", "probe_2", "probe_3", "", "nobodys"} {
		s.lacks(s.query(actionStates, hook), "pending", "PENDING", "in-progress")
		reports := slices.DeleteFunc(strings.Split(p.log(), "\n"), func(line string) bool {
			return !strings.Contains(line, "action failed") || !strings.Contains(line, `"handler":"`+hook+`"`)
		})
		s.equal("reports of "+hook, len(reports), 1)
	}
}

func TestWordPressSourcesThatComeAndGoAreFollowed(t *testing.T) {
	needActionScheduler(t)
	s := newPlainSite(t)
	p := s.start("--housekeeping=1s")
	p.awaitIdle(1)
	s.must(s.wp.AddActionScheduler())
	s.php(action("probe", `note('action');`))
	s.awaitNote("action")
	s.must(os.Symlink(testbed.Root()+"/testdata/site/plugin.php", s.path("wp-content/mu-plugins/probe.php")))
	s.must(s.wp.AddQueuety())
	// Until the pool serves Queuety, the plugin's own WP-Cron event would run the job.
	p.awaitLine("a source has appeared", `"source":"queuety"`)
	s.awaitState(s.addPHP(""), "completed 1")

	s.php(action("probe_1", `update_option('active_plugins', []);`))
	p.awaitLine("a source has gone", `"source":"actions"`)
	p.awaitLine("a source has gone", `"source":"queuety"`)
	s.awaitRows("0", countMarkers)
	s.exec("DROP TABLE wp_actionscheduler_actions, wp_queuety_jobs")
	s.php(event("probe", `note('event');`))
	s.awaitNote("event")
	p.awaitReadiness("200 ready")
	p.stop()
}

func TestWordPressOneWorkerServesAllThreeSourcesInTurn(t *testing.T) {
	needActionScheduler(t)
	s := newSite(t)
	s.withHooks()
	s.must(s.wp.AddActionScheduler())
	s.plugin("endless", `add_action('endless', function () { usleep(10000); as_enqueue_async_action('endless'); });`)
	s.php(`as_enqueue_async_action('endless');`)
	s.contains(s.finding("actions", "--sources=queuety"), "warn", "does not run its actions", "--sources=all")
	s.contains(s.finding("queuety", "--sources=cron"), "warn", "--sources=cron,queuety")
	s.run("doctor")
	p := s.start()
	p.awaitMetric(`jobs_total{outcome="completed",queue="actions",source="actions"}`, 5)
	s.awaitState(s.addPHP(`Hooked\note((int) defined('DOING_CRON'));`), "completed 1")
	s.php(event("probe", `note('event');`))
	s.awaitNote("event")
	p.stop()
	s.equal("Queuety's job is not under DOING_CRON", s.timesNoted("0"), 1)
	s.refused(1, "--source=queuety for php, or --source=actions", "inspect", s.sharedID())
}

// sharedID is that of a job of Queuety's and of an action.
func (s *site) sharedID() string {
	id := s.query("SELECT MAX(action_id) FROM wp_actionscheduler_actions")
	s.exec("UPDATE {jobs} SET id = ?", id)
	return id
}

func TestWordPressActionsAreShownEverywhere(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe_1", `throw new \Exception('<i>no stock</i>');`) + `as_enqueue_async_action('probe_2', ['gate("shown");'], 'mail');` + action("probe_3", ""))
	p := s.start("--sources=actions", "--reporting=100ms")
	s.awaitNote("at shown")
	s.await("the page", func() bool { return strings.Contains(p.get("/"), "probe_2") })
	s.contains(p.get("/"), "Action Scheduler")
	s.lacks(p.get("/"), "no stock")
	s.contains(p.get("/metrics"), `queuety_backlog_claimable{queue="actions",source="actions"} 1`, `queuety_jobs_total{outcome="buried",queue="actions",source="actions"} 1`)

	var queues []operator.QueueStatus
	s.runJSON(&queues, "status", "--sources=actions")
	s.equal("claimable, processing and failed", []int64{queues[0].Claimable, queues[0].Processing, queues[0].Failed}, []int{1, 1, 1})
	s.lacks(s.run("list"), "queuety_pool_is_running")
	var listed []operator.JobSummary
	s.runJSON(&listed, "list", "--status=Failed")
	s.equal("failed", len(listed), 1)
	s.contains(s.run("inspect", strconv.FormatUint(listed[0].ID, 10)), "probe_1", "<i>no stock</i>", "action started via queuety-pool")
	s.runJSON(&listed, "list", "--status=processing")
	s.contains(s.run("inspect", strconv.FormatUint(listed[0].ID, 10), "--format=json"), `"group": "mail"`, `"source": "actions"`)
	s.await("the fleet", func() bool { return strings.Contains(s.run("fleet"), "actions_failed=1") })
	s.open("shown")
}

func TestWordPressActionsLeaveTheRowsThatTheirOwnRunnerLeaves(t *testing.T) {
	needActionScheduler(t)
	t.Parallel()
	outcome := func(run func(*site)) string {
		s := plainSiteOn(t, server)
		s.must(s.wp.AddActionScheduler())
		s.plugin("listener", `add_action('all', function ($hook, $id = null) {
			$isOfAnAction = preg_match('/^action_scheduler_(before_execute|begin_execute|after_execute|completed_action|failed_|execution_ignored|stored_action|canceled_action)/', $hook);
			$isOfAnAction && str_starts_with($name = ActionScheduler::store()->fetch_action($id)->get_hook(), 'probe') && Hooked\note("$hook $name");
		}, 10, 2);`)
		s.php(action("probe_1", `note('plain');`) + action("probe_2", `throw new \Exception('no stock');`) + action("probe_none", "") +
			recurring("probe_3", "") + recurring("probe_4", `throw new \TypeError('wrong type');`) +
			action("probe_5", `note('long'); /*`+strings.Repeat("é", 300)+`*/`) + action("probe_6", action("probe_7", `note('follower');`)) +
			`as_schedule_single_action(time() - 5, 'probe_8', ['note("first");'], 'mail', false, 0);
			as_schedule_cron_action(time(), '0 3 1 1 *', 'probe_9'); as_enqueue_async_action('probe_0'); as_unschedule_action('probe_0');`)
		run(s)
		const ours = " WHERE hook LIKE 'probe%' ORDER BY action_id"
		return strings.ReplaceAll(strings.Join([]string{
			s.query(`SELECT hook, status, attempts, priority, args, extended_args, claim_id <> 0, slug, LEFT(schedule, 40),
				last_attempt_gmt > '2000-01-01', last_attempt_local > '2000-01-01', ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), scheduled_date_gmt) / 60) = 1
				FROM wp_actionscheduler_actions LEFT JOIN wp_actionscheduler_groups USING (group_id)` + ours),
			s.query("SELECT hook, message FROM wp_actionscheduler_logs JOIN wp_actionscheduler_actions USING (action_id)" + ours + ", log_id"),
			s.query("SELECT COUNT(*) FROM wp_actionscheduler_claims"), strings.Join(s.notes(), "; "),
		}, "; "), "; ", "\n")
	}
	want := strings.Split(outcome(func(s *site) { s.php(`ActionScheduler::runner()->run('queuety-pool');`) }), "\n")
	got := strings.Split(outcome(func(s *site) { s.run("flush", "--sources=actions") }), "\n")
	if len(want) < 80 || !slices.Equal(got, want) {
		t.Errorf("the pool:\n%s\n\nits own runner:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWordPressEventsAreNotLostUnderRedis(t *testing.T) {
	s := newPlainSite(t)
	s.useRedis("")
	runsEachEventOnce(s)
}

func TestWordPressActionsGetWhatTheirQueueHasSetUp(t *testing.T) {
	s := newActionSite(t)
	s.plugin("queue", `add_filter('admin_memory_limit', fn () => '700M');
		add_action('action_scheduler_before_process_queue', fn () => wp_set_current_user(1));`)
	const sees = `note(get_current_user_id() . ' ' . ini_get('memory_limit')); wp_set_current_user(0);`
	s.php(action("probe", sees) + action("probe", sees))
	s.run("flush")
	s.equal("what they see", s.notes(), []string{"1 700M", "1 700M"})
}
