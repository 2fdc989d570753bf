//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestWordPressCronEventStaysInPlaceUntilItIsDue(t *testing.T) {
	s := newPlainSite(t)
	p := s.start()
	p.awaitIdle(1)
	const code = `note(json_encode([DOING_CRON, time() >= (int) get_option('due'), wp_next_scheduled('probe', [$code])]));`
	stillThere := s.php(`update_option('due', time() + 3); wp_schedule_single_event(get_option('due'), 'probe', [` + quoted(code) + `]);
		wp_schedule_single_event(time() + 3600, 'probe_1', ['note("early");']); echo (int) (wp_next_scheduled('probe_1', ['note("early");']) > 0);`)
	s.equal("a later event is scheduled", stillThere, 1)
	s.awaitNoteCount(1)
	p.stop()
	s.equal("under DOING_CRON, due, and taken out", s.notes(), []string{"[true,true,false]"})
	s.equal("the later event", s.php(`echo (int) (wp_next_scheduled('probe_1', ['note("early");']) > 0);`), 1)
	s.equal("claims", s.query(countHookClaims), 0)
}

func TestWordPressCronRecursAndKeepsItsArguments(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("often", `add_filter('cron_schedules', fn ($all) => $all + ['often' => ['interval' => 1, 'display' => '']]);
		add_action('rich', fn (...$args) => Hooked\note(md5(serialize($args))), 10, 9);`)
	want := s.php(`$args = ['";}é😀', [1.5, null, true], (object) ['a' => 1], new ArrayObject([2])];
		wp_schedule_event(time(), 'often', 'rich', $args); echo md5(serialize($args));`)
	p := s.start()
	s.awaitNoteCount(3)
	p.stop()
	s.lacks(p.log(), "outside the cron option")
	s.equal("what it got", slices.Compact(s.notes()), []string{want})
	s.equal("its entries", s.php(`echo count(array_filter(_get_cron_array(), fn ($hooks) => isset($hooks['rich'])));`), 1)
}

func TestWordPressCronRunsEachEventOnceAcrossPoolsAndLosesNone(t *testing.T) {
	runsEachEventOnce(newPlainSite(t))
}

// runsEachEventOnce has pools compete for events that each schedule another.
func runsEachEventOnce(s *site) {
	s.php(`for ($i = 0; $i < 40; $i++) {
		wp_schedule_single_event(time(), 'probe_' . $i % 8, ["note('first$i'); wp_schedule_single_event(time(), 'probe_9', ['note(\"second$i\");']);"]);
	}`)
	pools := []*pool{s.start("--workers=2"), s.start("--workers=2")}
	s.awaitNoteCount(80)
	for _, p := range pools {
		p.stop()
	}
	var want []string
	for i := range 40 {
		want = append(want, fmt.Sprint("first", i), fmt.Sprint("second", i))
	}
	s.equal("runs", s.sortedNotes(), strings.Join(slices.Sorted(slices.Values(want)), " "))
	s.lacks(s.php(`echo serialize(_get_cron_array());`), "probe")
}

// shortenCronLock lets other events start beside a long one after 2 s.
func (s *site) shortenCronLock() { s.plugin("cron-lock", `define('WP_CRON_LOCK_TIMEOUT', 2);`) }

func TestWordPressCronRunsHooksSideBySideAndEachSingly(t *testing.T) {
	s := newPlainSite(t)
	s.shortenCronLock()
	s.php(event("probe_1", `gate('a');`) + event("probe_1", `note('behind a');`) + event("probe_2", `gate('b');`) +
		event("probe_3", `gate('c');`) + event("probe_3", `gate('d');`))
	p := s.start("--min-workers=0", "--max-workers=6", "--parallel= Probe_3 = 2 ")
	for _, gate := range []string{"a", "b", "c", "d"} {
		s.awaitNote("at " + gate)
	}
	s.php(event("probe_4", `note('free');`))
	s.awaitNote("free")
	s.equal("the second event of a running hook", s.timesNoted("behind a"), 0)
	s.open("a")
	s.awaitNote("behind a")

	p.Signal(syscall.SIGTERM)
	p.awaitReadiness("503 draining")
	s.php(event("probe_4", `note('late');`))
	for _, gate := range []string{"b", "c", "d"} {
		s.open(gate)
	}
	p.awaitExit(0)
	s.contains(s.read("notes"), "past b", "past c", "past d")
	s.lacks(s.read("notes"), "late")
}

func TestWordPressCronEventThatFailsIsReportedAndNotRepeated(t *testing.T) {
	s := newPlainSite(t)
	causes := map[string][2]string{
		"probe_1": {`throw new \Exception('no stock');`, "no stock"},
		"probe_2": {`exit(3);`, "exit() was called during the job: exit status 3"},
		"probe_3": {`posix_kill(getmypid(), SIGKILL);`, "SIGKILL"},
		"probe_4": {`sleep(600);`, "time"},
		"probe_5": {`$GLOBALS['wpdb']->query('BEGIN');`, "transaction"},
	}
	for hook, c := range causes {
		s.php(fmt.Sprintf(`wp_schedule_event(time(), 'hourly', '%s', [%s]);`, hook, quoted(`note('`+hook+`');`+c[0])))
	}
	p := s.start("--workers=2", "--timeouts=probe_4=1s", "--timeouts=other=1h")
	for hook, c := range causes {
		p.awaitLine("event failed", `"source":"cron"`, hook, c[1])
	}
	s.php(event("probe", `note('after');`))
	s.awaitNote("after")
	p.stop()
	s.equal("runs", s.sortedNotes(), "after probe_1 probe_2 probe_3 probe_4 probe_5")
	s.equal("recurrences", strings.Count(s.php(`echo serialize(_get_cron_array());`), `:"probe_`), len(causes))
}

func TestWordPressCronKeepsTheSitesOwnRunnerOut(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `gate('busy');`))
	p := s.start("--housekeeping=1s")
	s.awaitNote("at busy")
	s.awaitRows("1", "SELECT COUNT(*) FROM wp_options WHERE option_name = '_transient_doing_cron'")
	s.php(event("probe_1", `note(PHP_SAPI . ' ' . (int) class_exists('QueuetyPool\Site'));`))
	cron := s.wp.Command("", s.mark())
	cron.Args = []string{"php", "wp-cron.php"}
	s.must(cron.Run())
	s.open("busy")
	s.awaitNoteCount(3)
	p.stop()
	s.equal("who ran it", s.sortedNotes(), "at busy cli 1 past busy")
}

func TestWordPressCronHookOfANewPluginIsNotLost(t *testing.T) {
	s := newPlainSite(t)
	p := s.start()
	s.php(event("probe", `note('warm');`))
	s.awaitNote("warm")
	p.awaitIdle(1)
	s.plugin("new", `add_action('novel', fn () => Hooked\note('novel'));`)
	s.php(event("novel", "") + event("nobodys", ""))
	s.awaitNote("novel")
	s.await("the event without a callback to go", func() bool { return !strings.Contains(s.php(`echo serialize(_get_cron_array());`), "nobodys") })
}

func TestWordPressCronCorruptOptionIsReportedOnce(t *testing.T) {
	s := newPlainSite(t)
	p := s.start()
	p.awaitIdle(1)
	s.php(`$all = get_option('cron'); $all[time() - 5]['broken'] = ['key' => 'no event']; update_option('cron', $all);`)
	p.awaitLine("cron option is corrupt", "broken")
	for i := range 3 {
		s.php(event("probe", fmt.Sprintf(`note(%d);`, i)))
		s.awaitNote(strconv.Itoa(i))
	}
	s.contains(s.finding("cron"), "warn", "corrupt")
	s.equal("reports", strings.Count(p.log(), "corrupt"), 1)

	s.exec("UPDATE wp_options SET option_value = LEFT(option_value, 60) WHERE option_name = 'cron'")
	p.awaitLine("corrupt", "cannot be unserialized")
	s.php(event("probe", `note('afresh');`))
	s.awaitNote("afresh")
	s.equal("readiness", p.get("/readyz"), "200 ready")
}

func TestWordPressCronKeptElsewhereIsAskedFor(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("elsewhere", `
		add_filter('pre_get_ready_cron_jobs', fn () => is_file(Hooked\path('kept')) ? [1 => ['probe' => ['k' => ['schedule' => false, 'args' => ['note("kept");']]]]] : []);
		add_filter('pre_unschedule_event', fn ($answer, $time, $hook) => $hook === 'probe' ? unlink(Hooked\path('kept')) : $answer, 10, 3);`)
	s.open("kept")
	p := s.start()
	s.awaitNote("kept")
	p.awaitLine("WordPress is asked for due events", "outside the cron option")
	p.stop()
	s.equal("runs", s.notes(), []string{"kept"})
}

func TestWordPressCronIsShownEverywhere(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `note('done');`) + event("probe_1", `gate('shown');`) + `wp_schedule_event(time() + 60, 'daily', '<b>late</b>', ['secret']);`)
	p := s.start("--workers=2", "--reporting=100ms")
	s.awaitNote("at shown")
	p.awaitMetric(`jobs_total{outcome="completed",queue="cron",source="cron"}`, 1)
	s.await("the page", func() bool { return strings.Contains(p.get("/"), "probe_1") })
	s.contains(p.get("/"), "WP-Cron")
	s.contains(p.get("/metrics"), `queuety_backlog_claimable{queue="cron",source="cron"} 0`)

	var listed []listedJob
	s.runJSON(&listed, "list", "--limit=2")
	s.equal("list", fmt.Sprint(listed[0].Handler, " ", listed[0].Status, " ", listed[1].Handler, " ", listed[1].Status), "probe_1 processing <b>late</b> pending")
	s.contains(s.run("inspect", fmt.Sprint(listed[1].ID), "--source=cron"), "<b>late</b>", "daily", "secret")
	s.await("the fleet", func() bool { return strings.Contains(s.run("fleet"), "cron_jobs=1") })
	s.open("shown")
}

func TestWordPressCronIsNamedByRefusalsAndDoctor(t *testing.T) {
	s := newPlainSite(t)
	s.refused(1, "--sources", "QUEUETY_SOURCES=")
	s.refused(1, "--sources", "--sources=queuety,cron")
	s.refused(2, "want all, or any of", "--sources=crons")
	s.contains(s.finding("cron"), "ok", "no visits")
	s.contains(s.finding("cron", "--sources=actions"), "warn", "need a crontab", "--sources=actions,cron")
	s.contains(s.finding("actions", "--sources=actions"), "warn", "no active plugin")
	s.run("doctor")
	s.equal("tables that doctor made", s.query("SHOW TABLES LIKE '%queuety%'"), "")
	s.exec("ALTER TABLE wp_options ENGINE=MyISAM")
	s.contains(s.finding("engine"), "fail", "wp_options")
	s.start().awaitLine(`"warn"`, "wp_options", "InnoDB")
}

func TestWordPressCronEventSeesWhatAnEarlierOneOfAnotherHookHasSaved(t *testing.T) {
	s := newPlainSite(t)
	s.php(`foreach ([1, 2, 3] as $i) { wp_schedule_single_event(time() - 10 + $i, "probe_$i",
		["\$list = get_option('list'); usleep($i === 1 ? 3000000 : 200000); update_option('list', \$list . $i);"]); }`)
	s.run("flush", "--workers=3")
	s.equal("the list", s.php(`echo get_option('list');`), "123")
}

func TestWordPressCronFlushEndsWhenNothingIsDue(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `note('one');`+event("probe", `note('two');`)) + event("probe_1", `exit(1);`))
	s.contains(s.run("flush"), "2 completed", "1 actions or events failed")
	s.equal("runs", s.sortedNotes(), "one two")
}

func TestWordPressCronWaitsForASiteThatDoesNotLoad(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `gate('busy');`) + event("probe", `note('after');`))
	p := s.start("--isolation=job")
	s.awaitNote("at busy")
	s.plugin("broken", `throw new Exception('this deploy is broken');`)
	s.open("busy")
	p.awaitLog("this deploy is broken")
	s.must(os.Remove(s.path("wp-content/mu-plugins/broken.php")))
	s.awaitNote("after")
	s.lacks(p.log(), "event failed")
}

func TestWordPressCronHistoryIsBounded(t *testing.T) {
	s := newPlainSite(t)
	fail := func() {
		s.php(event("probe", `throw new \Exception('no');`))
		s.run("flush")
	}
	fail()
	s.must(s.db.FillTable("wp_queuety_pool_hook_failures", 10_050, "failed_at, blog, source, job_id, hook, duration_ms, error_message, error_trace, context",
		"UTC_TIMESTAMP() - INTERVAL 100 + i SECOND, 1, 'cron', i + 1, 'old', 0, '', '', '{}'"))
	s.exec("UPDATE wp_queuety_pool_hook_tallies SET minute = minute - INTERVAL 8 DAY")
	fail()
	s.equal("failures", s.query("SELECT hook, COUNT(*) FROM wp_queuety_pool_hook_failures GROUP BY hook ORDER BY hook"), "old 9998; probe 2")
	s.equal("failures in a month's stats", s.stats("--since=30d")["probe"].Failed, 1)
}

// expectNoLostWrite has two pools run eight events that each add to one option, half of them at shutdown.
func (s *site) expectNoLostWrite() {
	s.plugin("list", `function add_to_list($digit) {
		wp_cache_flush();
		$list = get_option('list');
		usleep(300000);
		update_option('list', $list . $digit);
		Hooked\note('added');
	}`)
	s.php(`foreach (range(0, 7) as $i) { wp_schedule_single_event(time() - 10 + $i, 'probe_' . $i % 4,
		[$i % 2 ? "add_to_list($i);" : "register_shutdown_function('add_to_list', $i);"]); }`)
	s.start("--workers=2")
	s.start("--workers=2")
	s.await("every event's write", func() bool { return s.timesNoted("added") == 8 })
	s.equal("the length of the list", s.php(`echo strlen(get_option('list'));`), "8")
}

func TestWordPressCronEventWaitsForTheShutdownWorkOfEarlierOnes(t *testing.T) {
	newPlainSite(t).expectNoLostWrite()
}

func TestWordPressCronEventsTakeTurnsBesideShutdownWorkThatOutlastsTheLock(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("cron-lock", `define('WP_CRON_LOCK_TIMEOUT', 12);`) // which no other process comes near, even on a busy machine
	s.php(event("probe", `register_shutdown_function(fn () => gate('backup'));`))
	s.start("--workers=1")
	s.awaitNote("at backup")
	s.expectNoLostWrite()
	s.open("backup")
	s.awaitNote("past backup")
}
