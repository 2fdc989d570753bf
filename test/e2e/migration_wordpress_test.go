//go:build wordpress

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func onReleasesWithHooks(t *testing.T, test func(*testing.T, testbed.Release)) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		if release.Commit == firstRelease {
			t.Skip("it has no notes, actions or events")
		}
		test(t, release)
	})
}

func TestWordPressWorkThatAReleaseLeftHalfDoneIsFinished(t *testing.T) {
	onReleasesWithHooks(t, func(t *testing.T, release testbed.Release) {
		s := siteOn(t, server, "wp_", "")
		s.withHooks()
		s.with(shortLease, quickReports, "QUEUETY_DRAIN_TIMEOUT=0", "QUEUETY_HOUSEKEEPING=200ms")
		s.callback("Slow", `['gate' => 'go']`)
		s.callback("Undoing", `['gate' => 'go']`)
		s.program = release.Pool()

		// A stop cuts a batch's callback, which is handed over, a job, which is refunded, and a workflow's deadline.
		s.php(`Q::workflow('late')->then(Probe\First::class)->compensate_with(Undoing::class)->delay(seconds: 3600)->then(Probe\Second::class)
			->compensate_on_failure()->must_complete_within(3600)->dispatch();`)
		s.run("flush")
		s.exec("UPDATE {workflows} SET deadline_at = NOW() - INTERVAL 1 MINUTE")
		s.php(`Q::create_batch([new Probe\OneTry('bad', ['fault' => 'throw']), new Probe\Job('good')])
			->allow_failures()->catch(Probe\Caught::class)->then(Slow::class)->finally(Probe\Last::class)->dispatch();
			Probe\Job::dispatch('refunded', ['gate' => 'go']);`)
		p := s.start("--workers=2")
		for _, note := range []string{"slow", "refunded", "undoing"} {
			s.awaitNote(note)
		}
		p.stop()

		// A pool dies with a job that has a middleware's lock, and with an event.
		s.php(`Probe\Job::dispatch('locked', ['middleware' => 'overlap', 'gate' => 'go'])->on_queue('other');` + event("probe", `gate("go");`))
		s.start("--workers=2", "--queue=other")
		s.awaitNote("locked")
		s.awaitNote("at go")
		testbed.KillMarked(s.mark())

		// A command without the site buries a step, and leaves a notice for its workflow.
		s.php(`Q::workflow('given up')->then(Probe\Third::class)->dispatch();`)
		bury := testbed.Command(release.Pool(), "bury", s.query("SELECT MAX(id) FROM {jobs}"), "--dsn="+s.db.DSN(server.Address), "--db-prefix=wp_", "HOME="+s.path("home"))
		bury.Dir = "/"
		output, err := bury.CombinedOutput()
		s.equal("bury: "+string(output), err, nil)
		s.keepAsFixture(release.Commit + "-wordpress")

		s.program = binaries.Pool()
		s.migrateOnceTheOldHaveGone()
		s.equal("claims", s.query("SELECT state, result <> '', handed_over FROM {pool_claims} ORDER BY job_id"), "recorded 1 1; running 0 0; given up 0 1")
		s.equal("kinds of note", s.query("SELECT DISTINCT kind FROM {pool_notes} ORDER BY kind"), "lock; duty; refunds")
		s.open("go")
		s.start("--workers=2", "--queue=default,other")
		s.awaitRows("0", `SELECT (SELECT COUNT(*) FROM {pool_claims}) + (SELECT COUNT(*) FROM {pool_hook_claims}) + (SELECT COUNT(*) FROM {locks})
			+ (SELECT COUNT(*) FROM {pool_leases} WHERE name = 'deadline') + (SELECT COUNT(*) FROM {pool_notes} WHERE kind <> 'refunds')
			+ (SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing'))`)
		s.equal("workflows", s.query("SELECT name, status, JSON_EXTRACT(state, '$._compensated') FROM {workflows} ORDER BY id"), "late failed true; given up failed NULL")
		for note, times := range map[string]int{"good": 1, "caught": 1, "slow": 2, "last": 1, "refunded": 2, "locked": 2, "third": 0, "at go": 1} {
			s.equal("runs of "+note, s.timesNoted(note), times)
		}
		s.awaitRows("probe", "SELECT hook FROM {pool_hook_failures}")
	})
}

func TestWordPressRollingUpdateOfASiteWithOnlyEvents(t *testing.T) {
	onReleasesWithHooks(t, func(t *testing.T, release testbed.Release) {
		s := plainSiteOn(t, server)
		s.php(event("probe", `gate("go");`))
		s.program = release.Pool()
		old := s.start()
		s.awaitNote("at go")

		s.program = binaries.Pool()
		s.doctorFinds("warn", "an older pool still uses")
		newer := s.start()
		newer.awaitLog(waitsForOlder)
		s.equal("readiness", newer.get("/readyz"), "200 ready")
		old.Signal(syscall.SIGTERM)
		s.open("go")
		old.awaitExit(0)
		s.php(event("probe_1", `note("later");`))
		s.awaitNote("later")
		s.equal("runs", s.notes(), "[at go past go later]")

		s.program = release.Pool()
		s.refused(1, "upgrade queuety-pool")
	})
}

func TestWordPressMigrateMakesWhatEventsNeedAndNoMore(t *testing.T) {
	s := newPlainSite(t)
	s.run("migrate")
	s.equal("tables", strings.ReplaceAll(s.query("SHOW TABLES LIKE '%queuety%'"), "wp_queuety_pool_", ""),
		"hook_claims; hook_events; hook_failures; hook_pauses; hook_runs; hook_schema; hook_tallies; machines; receivers; schema")
	s.php(event("probe", `note("ran");`) + event("probe_1", `throw new \Exception('no');`))
	s.ownAccount("SELECT, INSERT, UPDATE, DELETE", "")
	s.run("flush")
	s.equal("what is kept", s.query("SELECT SUM(completed), (SELECT COUNT(*) FROM {pool_hook_failures}) FROM {pool_hook_tallies}"), "1 1")
}

func TestWordPressNetworkIsMigratedSiteBySite(t *testing.T) {
	onReleasesWithHooks(t, func(t *testing.T, release testbed.Release) {
		n := newNetworkWithPlugins(t)
		n.with(quickReports)
		for _, url := range []string{"example.test/two/", "example.test/three/", "example.test/four/"} {
			n.on(n.addSite(url, "queuety"), queued(noteSite("old"), ""))
		}
		n.program = release.Pool()
		n.run("flush")
		withEvents := n.start("--url=example.test/two/", "QUEUETY_NETWORK=off")
		withoutEvents := n.start("--url=example.test/three/", "QUEUETY_NETWORK=off", "--sources=queuety")
		withEvents.awaitIdle(1)
		withoutEvents.awaitIdle(1)
		const versions = "SELECT * FROM wp_2_queuety_pool_schema, wp_3_queuety_pool_schema, wp_4_queuety_pool_schema"

		// One site's pool shares the tables of actions and events with the whole network.
		n.program = binaries.Pool()
		whole := n.start()
		whole.awaitLog(waitsForOlder)
		n.equal("versions", n.query(versions), "1 1 1")
		withEvents.stop()

		// The other holds up its own site alone. An idle site is migrated too.
		n.awaitRows("2 1 2", versions)
		whole.awaitLine("a site's tables cannot be migrated yet", "example.test/three/")
		n.doctorFinds("warn", "example.test/three/ has tables that cannot be migrated now: an older pool still uses")
		n.on(2, queued(noteSite("new"), ""))
		n.awaitNote("new@2")
		withoutEvents.stop()
		n.on(3, queued(noteSite("new"), ""))
		n.awaitNote("new@3")
		n.equal("versions", n.query(versions), "2 2 2")
		n.run("migrate")

		n.program = release.Pool()
		n.refused(1, "upgrade queuety-pool")
		n.refused(1, "upgrade queuety-pool", "--url=example.test/four/", "QUEUETY_NETWORK=off")
	})
}

func TestWordPressVersionIsRecordedInBothDatabasesWhereQueuetyHasItsOwn(t *testing.T) {
	onReleasesWithHooks(t, func(t *testing.T, release testbed.Release) {
		s := siteOn(t, server, "wp_", "")
		s.withHooks()
		apart, err := server.NewDatabase()
		s.must(err)
		t.Cleanup(apart.Drop)
		s.plugin("apart", `add_action('plugins_loaded', function () {
			Queuety\Queuety::init(new Queuety\Connection(DB_HOST, '`+apart.Name+`', DB_USER, DB_PASSWORD, 'wp_'));
		}, 20);`)
		s.php("Q::ensure_schema();")
		s.program = release.Pool()
		s.run("flush")

		s.php(`Probe\Job::dispatch('job');` + event("probe", `note("event");`))
		s.program = binaries.Pool()
		s.run("flush")
		s.equal("runs", s.sortedNotes(), "event job")
		s.equal("versions", s.query("SELECT * FROM "+apart.Name+".{pool_schema} a, {pool_schema} b, {pool_hook_schema}"), "2 2 2")
		s.program = release.Pool()
		for _, sources := range []string{"--sources=queuety", "--sources=cron"} {
			s.refused(1, "upgrade queuety-pool", sources)
		}
	})
}
