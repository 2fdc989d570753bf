//go:build wordpress

package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

// crashing queues one of everything that has bookkeeping, each ending in the fault on its last attempt.
const crashing = `$fault = ['fault' => '%s'];
	Q::create_batch([new Probe\OneTry('member', $fault), new Probe\Job('mended', $fault + ['faults' => 1, 'middleware' => 'unique'])])
		->catch(Probe\Caught::class)->finally(Probe\Last::class)->dispatch();
	Q::chain([new Probe\OneTry('link', $fault), new Probe\Job('never')])->catch(Probe\Late::class)->dispatch();
	Q::workflow('w')->then(Probe\First::class)->compensate_with(Probe\Undo::class)->then(Probe\Second::class)
		->compensate_on_failure()->max_attempts(1)->dispatch(['do_second' => $fault]);
	Q::workflow('each')->for_each('items', Probe\Item::class)->max_attempts(1)->dispatch(['items' => [$fault]]);
	Q::machine('m')->state('working')->action(Probe\Action::class)->on('done', 'over')
		->state('over', Queuety\Enums\StateMachineStatus::Completed)->max_attempts(1)->dispatch($fault);`

func TestWordPressDeathsAreOrdinaryFailures(t *testing.T) {
	t.Parallel()
	for fault, cause := range map[string]string{
		"throw": "failed as scripted", "exit": "exit() was called", "die": "wp_die(): died as scripted", "fatal": "fatal as scripted",
		"memory": "Allowed memory size", "kill": "killed by SIGKILL", "kill-child": "the worker died during the job", "transaction": "timeout of 2s",
	} {
		t.Run(fault, func(t *testing.T) {
			s := newSite(t)
			hooks := s.listener("job.buried", "workflow.failed")
			s.php(fmt.Sprintf(crashing, fault))
			if fault == "transaction" {
				s.with("QUEUETY_MAX_EXECUTION_TIME=2")
			}
			s.run("flush")
			s.equal("runs", s.sortedNotes(), "action caught failed(link) failed(member) first item0 last late link member mended mended second undo")
			s.equal("jobs", s.tally(), "pending 0 1; completed 1 2; completed 2 1; buried 1 5")
			s.equal("burials with the cause", s.query("SELECT COUNT(*) FROM {logs} WHERE event = 'buried' AND INSTR(error_message, ?)", cause), 5)
			s.equal("batch", s.query("SELECT pending_jobs, failed_jobs, finished_at IS NOT NULL FROM {batches}"), "0 1 1")
			s.equal("workflows and machine", s.query("SELECT status FROM {workflows} UNION ALL SELECT status FROM {state_machines}"), "failed; failed; failed")
			s.equal("webhooks", len(hooks()), 7)
			s.equal("options left by a dead transaction", s.query("SELECT COUNT(*) FROM wp_options WHERE option_name = 'uncommitted'"), 0)
		})
	}
}

func TestWordPressStaleJobsGetTheSameBookkeeping(t *testing.T) {
	s := newSite(t)
	s.php(fmt.Sprintf(crashing, "") + `Q::workflow('lone')->then(Probe\Third::class)->max_attempts(1)->dispatch();`)
	s.exec(`UPDATE {jobs} SET status = 'processing', attempts = 1, reserved_at = NOW() - INTERVAL 1 HOUR, priority = 9
		WHERE handler LIKE '%OneTry' OR handler LIKE '%Third'`)
	s.contains(s.run("recover"), "Recovered 3")
	s.equal("hooks", s.sortedNotes(), "caught failed(link) failed(member) late")
	s.equal("batch and workflow", s.query("SELECT failed_jobs, status FROM {batches}, {workflows} w WHERE w.name = 'lone'"), "1 failed")
}

func TestWordPressHookThatDiesLeavesNoBatchHanging(t *testing.T) {
	s := newSite(t)
	s.php(`Q::create_batch([new Probe\OneTry('member', ['fault' => 'throw', 'hook' => 'exit']), ['handler' => 'php']])->finally(Probe\Last::class)->dispatch();`)
	s.exec(`UPDATE {jobs} SET handler = 'Probe\\Unloadable', max_attempts = 2 WHERE id = 2`)
	s.run("flush")
	s.equal("runs", s.notes(), "[member failed(member) last]")
	s.equal("rows", s.tally(), "buried 1 1; buried 2 1")
	s.contains(s.query("SELECT error_message FROM {jobs} ORDER BY id"), "failed as scripted", "this class cannot be loaded")
	s.equal("batch", s.query("SELECT pending_jobs, failed_jobs FROM {batches}"), "0 2")
}

func TestWordPressThatCannotLoadIsSettledInSQL(t *testing.T) {
	s := newSite(t)
	s.php(`Q::create_batch([new Probe\Job('member', ['gate' => 'never'])])->dispatch();` + threeSteps + `->max_attempts(1)->dispatch(['do_first' => ['gate' => 'never']]);`)
	s.exec("UPDATE {jobs} SET max_attempts = 1")
	p := s.start("--workers=2")
	runners := []int{s.awaitPID("pid-member"), s.awaitPID("pid-first")}
	s.open("broken-site")
	for _, pid := range runners {
		s.kill(pid, syscall.SIGKILL)
	}
	s.awaitEmpty()
	s.equal("rows", s.tally(), "buried 1 2")
	s.equal("batch and workflow", s.query("SELECT failed_jobs, finished_at IS NOT NULL, status FROM {batches}, {workflows}"), "1 1 failed")
	p.awaitLog("settled in SQL")
}

func TestWordPressHousekeepingRunsOnceAndPastBadRows(t *testing.T) {
	s := newSite(t)
	s.php(`foreach (['Probe\Handler', 'php'] as $handler) { Q::schedule($handler)->every('1 hour')->on_queue('elsewhere'); }
		Q::dispatch('php', ['gate' => 'never']);
		foreach ([['fault' => 'exit'], ['sleep' => 1]] as $script) {
			` + threeSteps + `->on_queue('elsewhere')->must_complete_within(1)->on_deadline(Probe\Late::class)->dispatch(['do_late' => $script]);
		}
		Q::create_batch([new Probe\Job('uncounted')])->on_queue('elsewhere')->then(Probe\Then::class)->dispatch();`)
	s.exec("UPDATE {schedules} SET next_run = NOW() - INTERVAL 1 MINUTE, expression = IF(id = 1, 'nonsense', expression)")
	s.exec("UPDATE {workflows} SET deadline_at = NOW() - INTERVAL 1 MINUTE")
	s.exec("UPDATE {jobs} SET status = 'completed' WHERE batch_id IS NOT NULL")
	s.run("flush", "--queue=none")
	s.equal("what flush did", s.query("SELECT COUNT(*) FROM {workflows} WHERE status = 'running'"), 2)

	saturated := s.start("--housekeeping=500ms")
	s.start("--housekeeping=500ms", "--min-workers=0", "--max-workers=1", "--queue=none")
	s.awaitRows("failed; failed", "SELECT status FROM {workflows}")
	s.awaitNote("then")
	saturated.awaitLog(`"chore":"schedule","id":1`)
	s.equal("scheduled jobs", s.query("SELECT handler FROM {jobs} WHERE queue = 'elsewhere' AND workflow_id IS NULL AND batch_id IS NULL"), "php")
	s.equal("deadlines enforced", s.query("SELECT COUNT(*) FROM {logs} WHERE event = 'workflow_deadline_exceeded'"), 1)
	s.equal("workflows failed", s.query("SELECT COUNT(*) FROM {logs} WHERE event = 'workflow_failed'"), 2)
}
