//go:build wordpress

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const threeSteps = `Q::workflow('w')->then(Probe\First::class)->then(Probe\Second::class)->then(Probe\Third::class)`

func TestWordPressQueueRunsExactlyOnceAsThePoolGrowsAndShrinks(t *testing.T) {
	s := newSite(t)
	p := s.start("--min-workers=2", "--max-workers=6", briefGrace, "QUEUETY_WORKER_MAX_JOBS=100")
	p.awaitIdle(2)
	s.php(`for ($i = 0; $i < 1000; $i++) {
		$script = ['gate' => 'go'];
		($i % 2 ? Q::dispatch('php', ['name' => "j$i"] + $script) : Probe\Job::dispatch("j$i", $script))->with_priority(Queuety\Enums\Priority::from($i % 4));
	}` + threeSteps + `->dispatch();`)
	p.awaitMetric(`workers{state="busy"`, 6)
	s.open("go")
	s.awaitRows("completed first+second", "SELECT status, JSON_UNQUOTE(JSON_EXTRACT(state, '$.third')) FROM {workflows}")
	s.awaitEmpty()
	p.awaitIdle(2)
	s.equal("rows", s.tally(), "completed 1 1003")
	s.equal("runs and distinct runs", []int{len(s.notes()), len(slices.Compact(slices.Sorted(slices.Values(s.notes()))))}, "[1003 1003]")
	s.equal("log rows that do not say where", s.query("SELECT COUNT(*) FROM {logs} WHERE event IN ('started', 'completed') AND JSON_EXTRACT(context, '$.machine') IS NULL"), 0)
	s.equal("recycled", p.metric(`worker_exits_total{reason="max_jobs"`) > 3, true)
	p.stop()
}

func TestWordPressSleepIsUndisturbedByTERM(t *testing.T) {
	s := newSite(t)
	s.php(`Q::dispatch('php', ['sleep' => 5, 'eval' => 'echo "printed by the job\n";']); Q::dispatch('php');`)
	p := s.start()
	runner := s.awaitPID("pid-handler")
	for _, pid := range append(p.children(), runner, p.pid()) {
		s.kill(pid, syscall.SIGTERM)
	}
	p.awaitExit(0)
	s.equal("rows", s.tally(), "pending 0 1; completed 1 1")
	s.equal("slept", s.query("SELECT duration_ms >= 5000 FROM {logs} WHERE event = 'completed'"), 1)
	s.contains(p.log(), "printed by the job")
}

func TestWordPressClassSettingsApply(t *testing.T) {
	s := newSite(t)
	s.php(`Probe\Strict::dispatch('strict', ['fault' => 'socket']); Q::dispatch('listed', ['fault' => 'throw']);
		Probe\OneTry::dispatch('middleware', ['middleware' => 'timeout', 'eval' => 'while (true) { usleep(1000); }']);
		Probe\OneTry::dispatch('garbled', ['fault' => 'garble']);`)
	s.run("flush", "--workers=2")
	s.equal("rows", s.query("SELECT status, attempts, ROUND(GREATEST(TIMESTAMPDIFF(SECOND, NOW(), available_at), 0), -2) FROM {jobs} ORDER BY id"),
		"pending 1 900; pending 2 700; buried 1 0; buried 1 0")
	s.equal("the timeout", s.lastError(1), "Timeout the job ran past its timeout of 1s")
	s.contains(s.lastError(3), "TimeoutException")
	s.contains(s.lastError(4), "bad \uFFFD😀", "[cut")
}

func TestWordPressRateLimitsHoldAcrossPools(t *testing.T) {
	s := newSite(t)
	s.php(`for ($i = 0; $i < 40; $i++) { Q::dispatch('limited'); Probe\Job::dispatch('rate', ['middleware' => 'rate']); }`)
	pools := []*pool{s.start("--workers=2"), s.start("--workers=2")}
	s.awaitRows("7", "SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'")
	s.php(`Q::dispatch('php', ['name' => 'free']);`)
	s.awaitNote("free")
	for _, p := range pools {
		p.awaitMetric(`deferrals_total{reason="rate_limit"`, 2)
		p.stop()
	}
	s.equal("runs", s.sortedNotes(), "free handler handler handler rate rate rate rate")
	s.equal("rows", s.tally(), "pending 0 73; completed 1 8")
	s.equal("log rows", s.query("SELECT COUNT(*) FROM {logs}"), 16)
}

func TestWordPressSkippedJobEndsAndIsCountedOnce(t *testing.T) {
	s := newSite(t)
	s.php(`Q::create_batch([new Probe\Job('holder', ['middleware' => 'overlap', 'gate' => 'go']), new Probe\Job('skipped', ['middleware' => 'overlap'])])
		->finally(Probe\Last::class)->dispatch();`)
	s.exec("UPDATE {jobs} SET available_at = NOW() + INTERVAL 1 HOUR WHERE id = 2")
	s.start("--workers=2")
	s.awaitNote("holder")
	s.exec("UPDATE {jobs} SET available_at = NOW() WHERE id = 2")
	s.awaitState(2, "completed 1")
	s.awaitRows("1", "SELECT pending_jobs FROM {batches}")
	s.open("go")
	s.awaitEmpty()
	s.equal("runs", s.notes(), "[holder last]")
	s.contains(s.query("SELECT context FROM {logs} WHERE job_id = 2 AND event = 'completed'"), "skipped")
}

func TestWordPressHeartbeatShowsAndKeepsTheClaim(t *testing.T) {
	s := newSite(t)
	s.php(`Q::dispatch('php', ['eval' => 'Probe\beat(["rows" => 42]);', 'gate' => 'go']);`)
	s.start(shortLease)
	s.openConsole().awaitPage("machines", "rows <b>42</b>")
	s.outlast(1)
	s.open("go")
	s.awaitState(1, "completed 1")
}

func TestWordPressStateDoesNotLeakBetweenJobs(t *testing.T) {
	s := newSite(t)
	p := s.start("--isolation=worker") // under auto, a second between two jobs would part them
	run := func(code string) {
		s.awaitState(s.add(job{Handler: "php", Payload: fmt.Appendf(nil, `{"eval":%q}`, code)}, do{}), "completed 1")
	}
	run(`get_option('colour'); wp_cache_set('k', 'cached'); wp_set_current_user(1); $big = str_repeat('x', 40 << 20);
		$GLOBALS['wpdb']->query('BEGIN'); add_option('uncommitted', 'yes'); ob_start();`)
	runner := s.awaitPID("pid-handler")
	s.php(`add_option('colour', 'red');`)
	run(`Probe\note(json_encode([get_option('colour'), wp_cache_get('k'), get_current_user_id(), get_option('uncommitted'), ob_get_level()]));`)
	s.equal("the runner", s.awaitPID("pid-handler"), runner)
	s.equal("what the next job saw", s.notes()[2], `["red",false,0,false,0]`)
	s.equal("peaks", s.query("SELECT MAX(IF(job_id = 1, memory_peak_kb, 0)) - MAX(IF(job_id = 2, memory_peak_kb, 0)) > 30000 FROM {logs}"), 1)

	for id := range strings.SplitSeq(s.query("SELECT id FROM information_schema.processlist WHERE db = ? AND user = ?", s.db.Name, testbed.User), "; ") {
		_, _ = s.db.Exec("KILL " + id)
	}
	run(`Probe\note(get_option('colour'));`)
	s.equal("the runner after its connections were dropped", s.awaitPID("pid-handler") != runner, true)
	p.stop()
}

func TestWordPressWorkflowStateIsNeverStale(t *testing.T) {
	s := newSite(t)
	s.php(`for ($i = 0; $i < 20; $i++) { ` + threeSteps + `->dispatch(['do_second' => ['fault' => 'throw', 'faults' => 2]]); }`)
	s.run("flush", "--workers=3")
	s.equal("workflows", s.query("SELECT DISTINCT status, JSON_UNQUOTE(JSON_EXTRACT(state, '$.third')) FROM {workflows}"), "completed first+second")
}

func TestWordPressLargeSiteIsNotCountedTwice(t *testing.T) {
	t.Parallel()
	s := siteOn(t, server, "wp_", `$ballast = str_repeat('x', 50 << 20);`)
	s.php(`for ($i = 0; $i < 20; $i++) { Q::dispatch('php'); }`)
	p := s.start("QUEUETY_RESOURCE_PROFILE_TTL=0")
	s.awaitEmpty()
	s.equal("deferrals and exits", p.metric("deferrals_total")+p.metric("worker_exits_total"), 0)
}

func TestWordPressReplacementWarmsUpBeforeAWorkerLeaves(t *testing.T) {
	s := newSite(t)
	s.php(`for ($i = 1; $i <= 4; $i++) { Q::dispatch('php', $i === 3 ? ['gate' => 'go'] : []); }`)
	p := s.start("QUEUETY_WORKER_MAX_JOBS=3")
	p.awaitMetric(`workers{state="idle"`, 1)
	s.await("a ready replacement beside the last job", func() bool { return strings.Count(p.log(), "worker ready") == 2 })
	s.awaitState(3, "processing 1")
	s.equal("the job behind it, which the maximum holds back", s.state(4), "pending 0")
	s.open("go")
	s.awaitEmpty()
}

func TestWordPressThatCannotBootSpendsNoAttempts(t *testing.T) {
	s := newSite(t)
	s.php(`Q::dispatch('php');`)
	s.write(".maintenance", "<?php $upgrading = time();")
	p := s.start("QUEUETY_WORKER_MAX_MEMORY=1")
	p.awaitReadiness("503 the site is in maintenance mode")
	p.awaitLog("maintenance")
	s.must(os.Remove(s.path(".maintenance")))
	s.awaitState(1, "completed 1")

	p.awaitIdle(1)
	s.open("broken-site")
	s.addMany(3, job{Handler: "php"}, do{})
	p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 2)
	s.contains(p.log(), "this deploy is broken")
	s.must(os.Remove(s.path("broken-site")))
	s.awaitEmpty()
	s.equal("rows", s.tally(), "completed 1 4")
}

func TestWordPressJobOutlastsAnOutage(t *testing.T) {
	s := newSite(t)
	proxy, err := testbed.NewProxy(server.Address)
	s.must(err)
	defer proxy.Close()
	s.php(threeSteps + `->dispatch(['do_second' => ['gate' => 'go']]); Q::create_batch([new Probe\Job('member', ['gate' => 'go'])])->then(Probe\Then::class)->dispatch();`)
	p := s.start("--workers=2", "SITE_DB_HOST="+proxy.Address)
	s.awaitNote("second")
	s.awaitNote("member")
	proxy.SetDown(true)
	s.open("go")
	p.awaitMetric("database_errors_total", 6)
	proxy.SetDown(false)
	s.awaitRows("completed", "SELECT status FROM {workflows}")
	s.awaitEmpty()
	s.equal("runs", s.sortedNotes(), "first member second then third")
}

func TestWordPressWritesOfALostClaimAreFenced(t *testing.T) {
	s := newSite(t)
	s.php(threeSteps + `->dispatch(['do_first' => ['gate' => 'go']]); Q::create_batch([new Probe\Job('member', ['gate' => 'go'])])->dispatch();`)
	p := s.start("--workers=2")
	s.awaitNote("first")
	s.awaitNote("member")
	s.exec("UPDATE {pool_claims} SET owner = owner - 1") // as a pool that has adopted them would
	s.open("go")
	p.awaitMetric(`jobs_total{outcome="refused"`, 2)
	s.equal("rows", s.tally(), "processing 1 2")
	s.equal("workflow and batch", s.query("SELECT current_step, pending_jobs FROM {workflows}, {batches}"), "0 1")
}

func TestWordPressRunsGoAndExecutableHandlersToo(t *testing.T) {
	s := newSite(t)
	s.shell("exec", `[ "$(cat)" != '{"fail":true}' ]`)
	s.php(`Q::create_batch([['handler' => 'exec'], ['handler' => 'noop'], ['handler' => 'exec', 'payload' => ['fail' => true]], ['handler' => 'php']])
		->allow_failures()->catch(Probe\Caught::class)->finally(Probe\Last::class)->dispatch();`)
	s.run("flush", "--handlers=handlers", "--child="+binaries.Scripted())
	s.equal("rows", s.tally(), "completed 1 3; buried 3 1")
	s.equal("batch", s.query("SELECT pending_jobs, failed_jobs, finished_at IS NOT NULL FROM {batches}"), "0 1 1")
	s.equal("runs", s.sortedNotes(), "caught handler last")
}
