//go:build wordpress

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	batchOfTwo = `Q::create_batch([new Probe\Job('first'), new Probe\Job('awaited', ['gate' => 'go'])])
		->then(Probe\Then::class)->catch(Probe\Caught::class)->finally(Probe\Last::class)->dispatch();`
	batchCounts   = "SELECT pending_jobs, failed_jobs, finished_at IS NOT NULL FROM {batches}"
	workflowState = "SELECT status FROM {workflows}"
)

// awaited is work in which job 2 is the one that something waits for. note is what that job notes as it starts.
var awaited = map[string]struct{ dispatch, note, query, want, notes string }{
	"batch": {batchOfTwo, "awaited", batchCounts, "0 1 1", "failed(awaited) caught last"},
	"step": {`Q::workflow('w')->then(Probe\First::class)->compensate_with(Probe\Undo::class)->then(Probe\Second::class)->then(Probe\Third::class)
		->compensate_on_failure()->dispatch(['do_second' => ['gate' => 'go']]);`, "second", workflowState, "failed", "undo"},
	"branch": {`Q::workflow('w')->for_each('items', Probe\Item::class)->then(Probe\Third::class)->dispatch(['items' => [['gate' => 'go']]]);`,
		"item0", workflowState, "failed", ""},
	"inner step": {`Q::workflow('outer')->run_workflow('inner', Q::workflow('inner')->then(Probe\Second::class))->then(Probe\Third::class)
		->dispatch(['do_second' => ['gate' => 'go']]);`, "second", workflowState, "failed; failed", ""},
	"chain": {`Q::chain([new Probe\Job('first'), new Probe\Job('awaited', ['gate' => 'go'])])->catch(Probe\Caught::class)->dispatch();`,
		"awaited", "SELECT status FROM {jobs}", "completed; buried", "failed(awaited) caught"},
	"machine": {`Probe\Job::dispatch('first')->id(); Q::machine('m')->state('working')->action(Probe\Action::class)->on('done', 'over')
		->state('over', Queuety\Enums\StateMachineStatus::Completed)->dispatch(['gate' => 'go']);`, "action", "SELECT status FROM {state_machines}", "failed", ""},
}

func TestWordPressGivingUpLeavesNothingHanging(t *testing.T) {
	t.Parallel()
	for kind, work := range awaited {
		for _, how := range []string{"cancel", "bury", "delete", "cancel running", "bury running"} {
			t.Run(kind+" "+how, func(t *testing.T) {
				s := newSite(t)
				s.php(work.dispatch)
				verb, isRunning := strings.CutSuffix(how, " running")
				s.run("--once")
				if isRunning {
					s.start()
					s.awaitNote(work.note)
				}
				s.write("notes", "")
				said := s.run(verb, "2")
				if how == "bury running" {
					s.equal("told while it runs", s.read("notes"), "")
					s.open("go")
				} else if !isRunning {
					s.lacks(said, "yet to be told") // although there is no pool at all
				}
				s.awaitEmpty()
				want := work.want
				if kind == "machine" && how == "bury running" {
					want = "completed" // its action has run to its end, and moved it on
				}
				if kind == "chain" && how == "delete" {
					want = "completed"
				}
				s.equal("what waited for it", s.query(work.query), want)
				s.equal("hooks", strings.Join(s.notes(), " "), work.notes)
				s.equal("burials logged", s.query("SELECT COUNT(*) FROM {logs} WHERE event = 'buried'"), 1)
				s.equal("the row", s.query("SELECT status, error_message FROM {jobs} WHERE id = 2"),
					map[string]string{"cancel": "buried Cancelled by an operator", "bury": "buried Buried by an operator"}[verb])
			})
		}
	}
}

func TestWordPressCancelOfOneStepLetsItsSiblingFinish(t *testing.T) {
	s := newSite(t)
	s.php(`Q::workflow('w')->parallel([Probe\First::class, Probe\Second::class])->dispatch(['do_first' => ['gate' => 'never'], 'do_second' => ['gate' => 'never']]);
		Probe\Job::dispatch('other', ['gate' => 'never'])->id();`)
	p := s.start("--workers=3")
	sibling := s.awaitPID("pid-second")
	s.awaitNote("first")
	s.awaitNote("other")
	s.run("cancel", "1")
	s.awaitRows("failed", workflowState)
	s.run("cancel", "3") // the pool has then looked for cancels again
	s.equal("the sibling is alive", testbed.Alive(sibling), true)
	s.run("cancel", "2")
	s.equal("after its own cancel", testbed.Alive(sibling), false)
	s.equal("burials in the metrics", p.metric(`jobs_total{outcome="buried"`)+p.metric("handler_jobs_total"), 0)
}

func TestWordPressCommandWithoutTheSiteLeavesTheTellingToAPool(t *testing.T) {
	s := newSite(t)
	s.php(batchOfTwo)
	apart := func(words ...string) (string, string, int) {
		elsewhere := *s.queue
		elsewhere.dir = t.TempDir()
		return elsewhere.try("", append(words, "--dsn="+s.db.DSN(server.Address), "--db-prefix=wp_")...)
	}
	said, _, code := apart("cancel", "2")
	s.contains(fmt.Sprint(code, " ", said), "0 Job 2 cancelled.", "yet to be told")
	_, complaint, _ := apart("delete", "2")
	s.contains(complaint, "has yet to hear")
	s.run("flush")
	s.equal("the batch", s.query(batchCounts), "0 1 1")

	s.exec("DELETE FROM {batches}")
	s.php(batchOfTwo)
	apart("cancel", "3")
	s.equal("a delete that has the site", s.run("delete", "3"), "Job 3 deleted.\n")
	s.equal("the batch that it has told", s.query(batchCounts), "1 1 0")
}

func TestWordPressRetryIsRefusedForWhatABatchOrWorkflowHasCounted(t *testing.T) {
	s := newSite(t)
	s.php(batchOfTwo + `Q::workflow('w')->then(Probe\First::class)->then(Probe\Second::class)->dispatch(['do_second' => ['gate' => 'go']]);`)
	s.start("--workers=3")
	s.awaitNote("second")
	s.awaitRows("1 0 0", batchCounts)
	s.awaitRows("2; 4", "SELECT job_id FROM {pool_claims} ORDER BY job_id")
	s.refused(1, "would count it twice", "retry", "1")
	s.refused(1, "workflow 1 has gone on", "retry", "3")
	c := s.openConsole()
	s.lacks(c.page("job?id=1")+c.page("job?id=3"), "Retry…")
	s.exec("UPDATE {jobs} SET status = 'buried' WHERE id = 3") // as a branch that failed within its quorum
	s.refused(1, "workflow 1 has gone on", "retry", "3")

	s.open("go")
	s.awaitEmpty()
	s.run("retry", "1")
	s.awaitState(1, "completed 2")
	s.equal("the batch", s.query(batchCounts), "0 0 1")
}

func TestWordPressRetryOfAFailedStepAdvisesWhatWorks(t *testing.T) {
	s := newSite(t)
	s.php(`Q::workflow('outer')->run_workflow('inner', Q::workflow('inner')->then(Probe\Second::class))->then(Probe\Third::class)->dispatch();`)
	s.run("--once")
	s.run("cancel", "2")
	s.refused(1, "`wp queuety workflow retry 1`", "retry", "2")
	s.php(`Q::retry_workflow(1);`)
	s.run("flush")
	s.equal("workflows", s.query(workflowState+" ORDER BY id"), "completed; failed; completed")
	s.equal("jobs left over", s.listed("--status=pending"), "")

	s.php(awaited["step"].dispatch)
	s.run("--once")
	step := s.listed("--status=pending")
	s.run("cancel", step)
	s.refused(1, "has been compensated", "retry", step)
}

func TestWordPressStateMachineThatHasMovedOnIsLeftAlone(t *testing.T) {
	s := newSite(t)
	const dispatch = `Q::machine('m')->state('working')->action(Probe\Action::class)->on('done', 'review')->state('review')->on('approve', 'over')
		->state('over', Queuety\Enums\StateMachineStatus::Completed)->dispatch(['gate' => 'go']);`
	s.php(dispatch + dispatch)
	s.run("cancel", "1")
	s.refused(1, "its state machine has ended", "retry", "1")

	s.start()
	s.awaitNote("action")
	s.run("bury", "2")
	s.open("go")
	s.awaitEmpty()
	s.equal("machines", s.query("SELECT status, current_state FROM {state_machines} ORDER BY id"), "failed working; waiting_event review")
	s.equal("retry-buried", s.run("retry-buried"), "Queued 0 buried jobs again. 2 cannot be.\n")
}

func TestWordPressChainHearsOnceOfItsMembersBeingGivenUp(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][]string{
		"together": {"cancel 1,2,3"}, "one by one": {"cancel 1", "bury 2", "delete 3"}, "deleted": {"delete 1,2,3"}, "the last alone": {"cancel 3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.php(`Q::chain([new Probe\Job('a'), new Probe\Job('b'), new Probe\Job('c')])->catch(Probe\Caught::class)->dispatch();`)
			for _, command := range commands {
				s.run(strings.Fields(command)...)
			}
			s.equal("calls of its catch", s.timesNoted("caught"), 1)
		})
	}
}

func TestWordPressCancelledJobKeepsItsOutput(t *testing.T) {
	s := newSite(t)
	const hangs = `echo "calling the carrier\n"; \Probe\note('hangs'); sleep(600);`
	s.php(`Probe\Job::dispatch('alone', ['eval' => ` + quoted(hangs) + `])->id();
		Q::create_batch([new Probe\Job('member', ['eval' => ` + quoted(hangs) + `])])->dispatch();`)
	s.start("--workers=2")
	s.awaitNotes("hangs", 2)
	s.run("cancel", "1", "2")
	for _, id := range []string{"1", "2"} {
		s.contains(s.run("inspect", id), "The end of its output:\n    calling the carrier")
	}
}

func TestWordPressRetriedMemberIsNotCountedTwiceAndADeadStepIsRefused(t *testing.T) {
	s := newSite(t)
	s.php(batchOfTwo + `Q::workflow('w')->then(Probe\First::class)->dispatch();`)
	s.run("bury", "1", "3")
	s.refused(1, "wp queuety workflow retry 1", "retry", "3")
	s.equal("retry-buried", s.run("retry-buried"), "Queued 1 buried jobs again. 1 cannot be.\n")
	s.run("--once")
	s.equal("the batch", s.state(1)+", "+s.query(batchCounts), "completed 1, 1 1 0")
	s.run("purge", "--older-than=0")
	s.equal("its member after a purge", s.state(1), "completed 1")

	c := s.openConsole()
	s.contains(c.page("job?id=2"), "1 of 2 have ended, of which 1 failed")
	s.contains(c.page("job?id=3"), "Workflow 1: w", `Probe\First`, "1 buried")
}

func TestWordPressFailureKeepsItsTraceAndOutputInEverySource(t *testing.T) {
	needActionScheduler(t)
	s := newSite(t)
	s.must(s.wp.AddActionScheduler())
	s.withHooks()
	const fails = `echo "so far so good\n"; throw new \RuntimeException('no stock');`
	s.php(`Probe\OneTry::dispatch('php', ['eval' => ` + quoted(fails) + `])->id();` + action("probe_1", fails) + event("probe_2", fails) + action("probe_3", "usleep(30000);"))
	s.run("flush")
	for source, handler := range map[string]string{"queuety": `Probe\OneTry`, "actions": "probe_1", "cron": "probe_2"} {
		id := s.listed("--source="+source, "--error=NO STOCK")
		s.contains(s.run("inspect", id, "--source="+source), "no stock", "Its trace:", "#0 ", "so far so good")
		s.equal("failures of "+handler, s.stats()[handler].Failed, 1)
	}
	s.equal("the action's time", *s.stats()["probe_3"].P50MS >= 30, true)
	c := s.openConsole("QUEUETY_SOURCES=")
	s.contains(c.page("failures"), `Probe\OneTry`, "probe_1", "probe_2")
	s.exec("UPDATE {jobs} SET id = ?", s.listed("--handler=probe_1"))
	s.contains(c.page("job?id="+s.listed("--handler=probe_1")), "Several sources", "Action Scheduler: probe_1")
	s.contains(c.page("job?id="+s.listed("--handler=probe_2")), "200 ", "so far so good")
	c.apply(c.confirm("verb=delete&all=1&error=stock", "Delete 3 jobs?"), "3 of 3 deleted.")
	s.contains(c.page("failures"), "Nothing that matches")
}

func TestWordPressActionsAreCancelledRetriedAndDeletedWithOneSeriesLeft(t *testing.T) {
	s := newActionSite(t)
	idOf := func(hook string) string {
		return s.query("SELECT MIN(action_id) FROM wp_actionscheduler_actions WHERE hook = ?", hook)
	}
	s.php(recurring("probe_1", `is_file(path('mended')) ? note('ran') : throw new \Exception('no');`) + recurring("probe_2", `gate('never');`) +
		`as_schedule_recurring_action(time() + 600, 3600, 'probe_3');`)
	s.start()
	s.awaitNote("at never")
	s.refused(1, "is running", "delete", idOf("probe_2"), "--source=actions")
	s.refused(2, "works on one source", "cancel", "1", "--source=all")
	s.run("cancel", idOf("probe_2"), idOf("probe_3"), "--source=actions")
	s.equal("the one that ran", s.query(actionStates, "probe_2"), "failed 1; pending 0")
	s.contains(s.actionLog("probe_2"), "Cancelled by an operator")
	s.equal("the one that waited", s.query(actionStates, "probe_3"), "canceled 0; pending 0")
	s.equal("hours to its next run", s.query(`SELECT ROUND(TIMESTAMPDIFF(SECOND, MIN(scheduled_date_gmt), MAX(scheduled_date_gmt)) / 3600, 2)
		FROM wp_actionscheduler_actions WHERE hook = 'probe_3'`), "1.00")

	s.run("retry", idOf("probe_3"), "--source=actions")
	s.awaitRows("complete 1; pending 0", actionStates, "probe_3")
	s.await("the failures", func() bool { return s.stats()["probe_1"].Failed == 1 })
	s.equal("failures of the cancelled one", s.stats()["probe_2"].Failed, 0)

	s.open("mended")
	s.refused(2, "every failed action or event would be retried", "retry-buried", "--source=actions", "--queue=mail")
	s.refused(1, "Queuety", "retry-buried") // the variable says all, and must not be what reruns an action
	s.contains(s.run("retry-buried", "--source=actions", "--handler=probe_1"), "Queued 1")
	s.awaitRows("complete 2; pending 0", actionStates, "probe_1")
	s.run("delete", idOf("probe_3"), "--source=actions")
	s.equal("after a delete", s.query(actionStates, "probe_3"), "pending 0")
	s.equal("runs", s.timesNoted("ran"), 1)
}

func TestWordPressCronEventsAreCancelledOnceAndDeletedForGood(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe_1", `note(getmypid()); gate('never');`) + `update_option('first_run', time() + 600); wp_schedule_event(get_option('first_run'), 'hourly', 'probe_2');`)
	s.start()
	s.awaitNote("at never")
	running, waiting := s.listed("--handler=probe_1"), s.listed("--handler=probe_2")
	s.run("cancel", running, waiting, "--source=cron")
	s.equal("its process is alive", testbed.Alive(s.awaitPID("notes")), false)
	next := s.listed("--handler=probe_2")
	s.equal("seconds to its next run", s.php(`echo wp_next_scheduled('probe_2') - get_option('first_run');`), 3600)
	s.await("the failure", func() bool { return s.listed("--error=cancelled") == running })
	s.run("delete", running, next, "--source=cron")
	s.equal("left", s.listed("--handler=probe_1")+s.listed("--handler=probe_2"), "")
}

func TestWordPressNetworkIsOperatedSiteBySite(t *testing.T) {
	n := newNetworkWithPlugins(t)
	n.with("QUEUETY_HOUSEKEEPING=200ms")
	for _, url := range []string{"example.test/two/", "example.test/three/"} {
		n.on(n.addSite(url, "queuety"), `Q::create_batch([new Probe\Job('held' . get_current_blog_id(), ['gate' => 'go'])])->finally(Probe\Last::class)->dispatch();
			Probe\OneTry::dispatch('fails', ['fault' => 'throw'])->id(); Q::dispatch('php')->on_queue('forgotten')->id();`)
	}
	p := n.start("--workers=3", "--retain=1")
	n.awaitNote("held2")
	n.awaitNote("held3")
	n.awaitNotes("failed(fails)", 2)
	p.awaitMetric(`unserved_claimable{queue="forgotten"}`, 2)

	n.awaitRows("buried", "SELECT status FROM wp_3_queuety_jobs WHERE id = 2")
	n.exec("UPDATE wp_3_queuety_jobs SET handler = UPPER(handler), error_message = UPPER(error_message) WHERE id = 2")
	c := n.openConsole()
	c.awaitPage("failures", "2 sites") // one row, since its buttons are for both
	n.contains(c.page("sites"), "example.test/three/")
	n.equal("jobs", c.everyJob("jobs?source=queuety"), "[2.queuety.3 2.queuety.2 2.queuety.1 3.queuety.3 3.queuety.2 3.queuety.1]")
	n.contains(c.page("job?id=1&site=example.test/three"), "held3")
	c.apply(c.confirm("verb=cancel&job=3.queuety.1", "Cancel 1 job?"), "1 of 1 cancelled.")
	n.awaitNotes("last", 1)
	const states = "SELECT (SELECT status FROM wp_2_queuety_jobs WHERE id = 1), (SELECT status FROM wp_3_queuety_jobs WHERE id = 1)"
	n.equal("job 1 of each", n.query(states), "processing buried")
	c.ask(http.MethodPost, "pause?site=3", pauseDefault)
	n.awaitRows("0 1", "SELECT (SELECT COUNT(*) FROM wp_2_queuety_queue_states), (SELECT COUNT(*) FROM wp_3_queuety_queue_states)")
	n.equal("failures in stats", n.stats()[`Probe\OneTry`].Failed, 2)

	n.open("go")
	n.awaitNotes("last", 2)
	n.exec("UPDATE wp_2_queuety_jobs SET completed_at = NOW() - INTERVAL 2 DAY WHERE id = 1")
	n.awaitRows("NULL buried", states)
}

func TestWordPressConsoleShowsAWorkflowsStepAndOffersOnlyWhatWorks(t *testing.T) {
	s := newSite(t)
	s.php(`Q::workflow('waits')->then(Probe\First::class, '3ds_charge')->wait_for_signal('go')->then(Probe\Second::class)->dispatch();
		Q::workflow('fails')->then(Probe\Second::class)->compensate_on_failure()->max_attempts(1)->dispatch(['do_second' => ['fault' => 'throw']]);`)
	s.run("flush")
	s.equal("workflows", s.query(workflowState+" ORDER BY id"), "waiting_for_signal; failed")
	c := s.openConsole()

	steps := strings.Split(c.page("job?id=1"), `data-label="step">`)[1:]
	s.contains(steps[0], ">3ds_charge ")
	s.contains(steps[1], "current step")

	failed := c.page("job?id=2")
	s.contains(failed, "No retry: ", `id="delete"`)
	s.lacks(failed, `id="retry"`)
	s.refused(1, "workflow", "retry", "2")
}
