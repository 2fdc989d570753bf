//go:build wordpress

package e2e

import "testing"

func TestWordPressFlushRunsTheStepThatARecoveredJobAdds(t *testing.T) {
	s := newSite(t)
	s.php(`$awaited = Q::workflow('awaited')->then(Probe\First::class)->then(Probe\Second::class)->dispatch();
		Q::workflow('waiter')->wait_for_workflow($awaited)->then(Probe\Third::class)->dispatch();`)
	goOn := s.stall("{workflows}", "OLD.status = 'waiting_for_workflows'")
	p := s.start("--drain-timeout=0")
	s.awaitRows("1", sleepers)
	p.stop()
	goOn()
	s.with(rareProbes...)
	s.run("flush")
	s.equal("workflows", s.query("SELECT status FROM {workflows} ORDER BY id"), "completed; completed")
}

func TestWordPressFlushRunsTheJobThatARecoveredCallbackLeavesForShutdown(t *testing.T) {
	s := newSite(t)
	s.callback("Slow", `['gate' => 'go', 'eval' => 'is_file(getenv("LEDGER_DIR") . "/go") && add_action("shutdown", fn () => Probe\Job::dispatch("at exit"));']`)
	s.php(`Q::create_batch([new Probe\Job('member')])->then(Slow::class)->dispatch();`)
	p := s.start("--drain-timeout=0")
	s.awaitNote("slow")
	p.stop()
	s.open("go")
	s.run("flush")
	s.equal("runs", s.notes(), "[member slow slow at exit]")
}
