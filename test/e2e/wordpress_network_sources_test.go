//go:build wordpress

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// newNetworkWithPlugins has none active on its main site. Its other sites may activate Queuety and Action Scheduler.
func newNetworkWithPlugins(t *testing.T) *network {
	n := newNetwork(t)
	n.must(n.wp.LinkPlugin("queuety", testbed.PluginDir()))
	n.must(os.Symlink(testbed.Root()+"/testdata/site/plugin.php", n.path("wp-content/mu-plugins/probe.php")))
	if testbed.ActionSchedulerDir() != "" {
		n.must(n.wp.LinkPlugin("action-scheduler", testbed.ActionSchedulerDir()))
	}
	return n
}

// addShop adds a site with Action Scheduler, whose first actions have run.
func (n *network) addShop() int {
	id := n.addSite("shop.test/", "action-scheduler")
	n.on(id, `update_option('action_scheduler_migration_status', 'complete');`)
	n.exec(fmt.Sprintf("TRUNCATE wp_%d_actionscheduler_actions", id))
	return id
}

// queued is PHP that dispatches the code to Queuety. more is further calls on the pending job.
func queued(code, more string) string {
	return `Q::dispatch('php', ['eval' => ` + quoted(code) + `])` + more + `;`
}

func TestWordPressNetworkRunsAllThreeSourcesWhereASiteHasThem(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	shop, queue, left := n.addShop(), n.addSite("example.test/queue/", "queuety"), n.addSite("example.test/left/", "queuety", "action-scheduler")
	n.on(shop, action("probe", noteSite("action"))+`as_schedule_single_action(time() + 4, 'probe', [`+quoted(noteSite("later"))+`]);`)
	n.on(queue, queued(noteSite("job"), "")+queued(noteSite("delayed"), "->delay(4)")+`Q::dispatch('site');`+threeSteps+`->dispatch();`)
	n.on(left, action("probe", noteSite("action"))+queued(noteSite("job"), "")+`update_option('active_plugins', []);`)
	n.shell("site", `echo "$QUEUETY_JOB_SITE_ID $QUEUETY_JOB_SITE_URL" >> notes`)
	p := n.start("--workers=2", "--handlers="+n.path("handlers"))
	for _, note := range []string{"action@2", "later@2", "job@3", "delayed@3", "3 example.test/queue/"} {
		n.awaitNote(note)
	}
	n.awaitRows("completed", "SELECT status FROM wp_3_queuety_workflows")
	n.awaitRows("0", "SELECT COUNT(*) FROM wp_2_actionscheduler_actions WHERE hook = 'queuety_pool_is_running'")

	n.awaitRound(1)
	boots := n.boots(left)
	n.awaitRound(1)
	n.equal("further boots of the site whose plugins are inactive", n.boots(left), boots)
	n.lacks(n.poolTables(), "wp_2_", "wp_4_")
	n.contains(n.poolTables(), "wp_3_queuety_pool_claims")
	n.equal("its backlog", p.metric("backlog_claimable"), 0)

	n.on(left, `update_option('active_plugins', ['queuety/queuety.php', 'action-scheduler/action-scheduler.php']);`)
	n.awaitNote("action@4")
	n.awaitNote("job@4")
	p.stop()
	n.lacks(p.log(), `"level":"error"`)
}

func TestWordPressNetworkTellsGoHandlersAndWebhooksOfTheirOwnSite(t *testing.T) {
	n := newNetworkWithPlugins(t)
	var received []func() []string
	for _, url := range []string{"two.test/", "three.test/"} {
		n.tables = strings.NewReplacer("{", fmt.Sprintf("wp_%d_queuety_", n.addSite(url, "queuety")), "}", "")
		received = append(received, n.listener("job.buried"))
		n.add(job{Handler: "fail_with_site", MaxAttempts: 1}, do{})
	}
	n.run("flush", "--child="+binaries.Scripted())
	for i, want := range []string{"2 two.test/ true", "3 three.test/ true"} {
		n.equal("webhooks", len(received[i]()), 1)
		n.contains(received[i]()[0], `"error_message":"`+want+`"`)
	}
}

func TestWordPressNetworkBootsNoSiteForTheEventsThatOnlyLookForJobs(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	shop, queue := n.addShop(), n.addSite("example.test/queue/", "queuety")
	for id, hook := range map[int]string{shop: "action_scheduler_run_queue", queue: "queuety_cron_process"} {
		n.on(id, `wp_schedule_single_event(time() - 3600, '`+hook+`', ['overdue']) || exit(1);`)
	}
	p := n.start()
	n.awaitRound(1)
	n.equal("boots", []int{n.boots(shop), n.boots(queue)}, []int{0, 0})
	n.equal("the oldest job", p.metric("backlog_oldest_seconds"), 0)
	var statuses []struct {
		Queue     string
		Claimable int
	}
	n.runJSON(&statuses, "status", "--sites=2,3")
	n.equal("claimable jobs", statuses, "[{actions 0} {cron 0} {cron 0}]")
	n.lacks(n.run("list", "--sites=2,3"), "action_scheduler_run_queue", "queuety_cron_process")
}

func TestWordPressNetworkLetsNoSitesBacklogKeepAnotherWaiting(t *testing.T) {
	n := newNetworkWithPlugins(t)
	big, small := n.addSite("example.test/big/", "queuety"), n.addSite("example.test/small/", "queuety")
	n.on(big, `for ($i = 0; $i < 200; $i++) {`+queued(`\Hooked\note('big'); is_file(\Hooked\path('hold')) && \Hooked\gate('big');`, "")+`}`)
	n.on(small, queued(noteSite("first"), ""))
	n.write("hold", "")
	n.open("big")
	p := n.start("--workers=1")
	n.awaitNote("first@3")
	n.await("a backlog under way", func() bool { return n.timesNoted("big") > 20 })
	n.must(os.Remove(n.path("big")))
	n.await("a job at its gate", func() bool {
		notes := n.notes()
		n.awaitRows("1", "SELECT COUNT(*) FROM wp_2_queuety_jobs WHERE status = 'processing'")
		return notes[len(notes)-1] == "at big" && len(n.notes()) == len(notes)
	})

	n.on(small, queued(noteSite("second"), ""))
	// The pool grows no further, so it shows that it knows of the job by keeping the site open.
	n.awaitRoundsWithOpen(p, 2)
	before := n.timesNoted("big")
	n.open("big")
	n.awaitNote("second@3")
	notes := n.notes()
	ahead := len(slices.DeleteFunc(notes[:slices.Index(notes, "second@3")], func(note string) bool { return note != "big" })) - before
	n.equal("jobs of the backlog that started while the other waited", ahead, 0)
}

// awaitRoundsWithOpen waits until so many sites have been open for longer than one stays that has nothing to start.
func (n *network) awaitRoundsWithOpen(p *pool, sites int) {
	const longerThanLinger = 3 * time.Second
	since := time.Now()
	n.await("open sites", func() bool {
		if p.metric("sites_open") != sites {
			since = time.Now()
		}
		return time.Since(since) > longerThanLinger
	})
}

func TestWordPressNetworkKeepsSchedulesAndDeadlinesWithoutBootingIdleSites(t *testing.T) {
	n := newNetworkWithPlugins(t)
	scheduled, late, idle := n.addSite("example.test/two/", "queuety"), n.addSite("example.test/three/", "queuety"), n.addSite("example.test/four/", "queuety")
	for _, id := range []int{scheduled, idle} {
		n.on(id, `Q::schedule('php', ['eval' => `+quoted(noteSite("scheduled"))+`])->every('1 hour');`)
	}
	n.on(late, threeSteps+`->on_queue('elsewhere')->must_complete_within(3600)->on_deadline(Probe\Late::class)->dispatch();`)
	n.start("--housekeeping=1s", "--sources=queuety,cron")
	n.awaitRound(1)
	n.equal("boots", []int{n.boots(scheduled), n.boots(late)}, []int{0, 0})

	n.exec("UPDATE wp_2_queuety_schedules SET next_run = NOW(); UPDATE wp_3_queuety_workflows SET deadline_at = NOW() - INTERVAL 1 MINUTE")
	n.awaitNote("scheduled@2")
	n.awaitRows("failed", "SELECT status FROM wp_3_queuety_workflows")
	n.equal("runs of the deadline's handler", n.timesNoted("late"), 1)
	n.equal("boots of the idle site", n.boots(idle), 0)
	n.lacks(n.poolTables(), "wp_4_")
}

func TestWordPressNetworkSpendsNoAttemptOnASiteThatDoesNotLoad(t *testing.T) {
	n := newNetworkWithPlugins(t)
	n.breakable()
	id := n.addSite("example.test/two/", "queuety")
	n.on(id, queued(noteSite("first"), ""))
	p := n.start("--sources=queuety")
	n.awaitNote("first@2")
	n.await("the site to close", func() bool { return p.metric("sites_open") == 0 })
	n.write("broken", "2")
	n.await("a worker to meet it", func() bool {
		n.on(id, queued(noteSite("second"), ""))
		return p.metric("sites_failing") == 1
	})
	n.must(os.Remove(n.path("broken")))
	n.awaitRows("completed 1", "SELECT DISTINCT status, attempts FROM wp_2_queuety_jobs")
}

func TestWordPressNetworkReportsEachSiteWhoseJobsItCannotRun(t *testing.T) {
	n := newNetworkWithPlugins(t)
	n.plugin("prefix", `get_current_blog_id() === 3 && define('QUEUETY_TABLE_PREFIX', 'own_');`)
	partial, apart := n.addSite("example.test/partial/", "queuety"), n.addSite("example.test/apart/", "queuety")
	n.addSite("example.test/bare/")
	for _, id := range []int{partial, apart} {
		n.on(id, queued(noteSite("job"), "")+`wp_schedule_single_event(time(), 'queuety_cron_process', ['now']);`+event("probe", noteSite("event")))
	}
	n.exec("RENAME TABLE wp_2_queuety_logs TO aside; DROP TABLE wp_4_options")
	_, complaint, code := n.try("", "flush")
	n.equal("the exit status of a flush", code, 1)
	n.contains(complaint, "were left, for the reasons in the log: example.test/partial/, example.test/apart/, example.test/bare/")
	n.equal("notes", n.sortedNotes(), "event@2 event@3")
	n.equal("the jobs", n.query("SELECT status, attempts FROM wp_2_queuety_jobs UNION ALL SELECT status, attempts FROM wp_3_own_jobs"), "pending 0; pending 0")
	n.contains(n.run("doctor"), "partial/ has Queuety, whose jobs cannot be run", "keeps them in wp_3_own_jobs", "bare/: its table of options")

	p := n.start()
	p.awaitMetric("sites_failing", 3)
	n.contains(p.get("/?site=2"), "Its jobs wait")
	p.awaitLog("wp_2_queuety_logs is missing")
	n.equal("readiness", p.get("/readyz"), "200 ready")
	n.exec("RENAME TABLE aside TO wp_2_queuety_logs")
	n.awaitNote("job@2")
	n.equal("failing sites", p.metric("sites_failing"), 2)
}

func TestWordPressNetworkTakesADeactivatedQueuetyForNoFailure(t *testing.T) {
	n := newNetworkWithPlugins(t)
	id := n.addSite("example.test/two/", "queuety")
	n.on(id, queued(noteSite("first"), ""))
	p := n.start("--isolation=job")
	n.awaitNote("first@2")
	n.await("the site to close", func() bool { return p.metric("sites_open") == 0 })
	n.on(id, `update_option('active_plugins', []);`+queued(noteSite("second"), ""))
	p.awaitLine("a source has gone", "example.test/two/")
	n.awaitRound(id)
	n.lacks(p.log(), `"level":"error"`, "has appeared")
	n.equal("the jobs", n.query("SELECT status, attempts FROM wp_2_queuety_jobs"), "completed 1; pending 0")
}

func TestWordPressNetworkKeepsEachSitesLimitsBesideAPoolOfOneSite(t *testing.T) {
	n := newNetworkWithPlugins(t)
	two, three := n.addSite("example.test/two/", "queuety"), n.addSite("example.test/three/", "queuety")
	n.plugin("budget", `get_current_blog_id() === 2 && define('QUEUETY_RESOURCE_QUEUE_COST_BUDGETS', ['default' => 1]);`)
	const alone = `$lock = fopen(\Hooked\path('lock'), 'c'); flock($lock, LOCK_EX | LOCK_NB) || \Hooked\note('overlap'); usleep(100000); fclose($lock); \Hooked\note('ran');`
	n.on(two, queued(`\Hooked\gate('single');`, "")+`for ($i = 0; $i < 20; $i++) {`+queued(alone, "")+`}`)
	n.on(three, queued(`\Hooked\gate('a');`, "")+queued(`\Hooked\gate('b');`, ""))
	single := n.start("--workers=2", "--url=example.test/two/")
	n.awaitNote("at single")
	whole := n.start("--workers=4")
	n.awaitNote("at a")
	n.awaitNote("at b") // the budget is not that site's
	n.equal("runs beside the other pool's", n.timesNoted("ran"), 0)
	n.open("single")
	n.await("some runs", func() bool { return n.timesNoted("ran") >= 8 })
	single.stop()
	n.awaitRows("completed 1 21", "SELECT status, attempts, COUNT(*) FROM wp_2_queuety_jobs GROUP BY status, attempts")
	n.equal("runs, and overlaps", []int{n.timesNoted("ran"), n.timesNoted("overlap")}, []int{20, 0})

	n.open("a")
	n.open("b")
	whole.stop()
}

func TestWordPressNetworkRecoversJobsOnTheirOwnSites(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	shop, queue := n.addShop(), n.addSite("example.test/queue/", "queuety")
	n.on(shop, action("probe", `posix_kill(\Probe\worker_pid(), SIGKILL); sleep(60);`)+action("probe", `gate('never');`))
	n.on(queue, `Probe\Job::dispatch('killed', ['fault' => 'kill-child', 'faults' => 1]);`)
	dead := n.start("--workers=2", "--lease=1s")
	n.awaitRows("completed 2", "SELECT status, attempts FROM wp_3_queuety_jobs")
	n.on(queue, queued(`is_file(\Hooked\path('again')) || \Hooked\gate('ever');`, ""))
	n.awaitNote("at never")
	n.awaitNote("at ever")
	dead.killWhole()
	n.open("again")
	n.start("--lease=1s")
	n.awaitRows("completed 2; completed 2", "SELECT status, attempts FROM wp_3_queuety_jobs")
	n.awaitRows("failed 1; failed 1", "SELECT status, attempts FROM wp_2_actionscheduler_actions WHERE hook = 'probe'")
}

func TestWordPressNetworkCleansUpAfterASitesOwnRunnerThatHasDied(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	n.on(n.addShop(), action("probe", ""))
	n.exec("UPDATE wp_2_actionscheduler_actions SET status = 'in-progress', last_attempt_gmt = UTC_TIMESTAMP() - INTERVAL 1 HOUR")
	n.start()
	n.awaitRows("failed", "SELECT status FROM wp_2_actionscheduler_actions WHERE hook = 'probe'")
}

func TestWordPressNetworkFollowsTablesThatComeAndGo(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	id := n.addSite("example.test/two/")
	p := n.start("--workers=2")
	n.awaitRound(id)
	n.on(id, `update_option('active_plugins', ['queuety/queuety.php', 'action-scheduler/action-scheduler.php']);`)
	n.on(id, action("probe", noteSite("action"))+queued(`\Hooked\gate('drop');`, ""))
	n.awaitNote("action@2")
	n.awaitNote("at drop")

	n.on(id, `update_option('active_plugins', []);`)
	for table := range strings.SplitSeq(n.query(`SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name REGEXP '^wp_2_(queuety|action)'`), "; ") {
		n.exec("DROP TABLE " + table)
	}
	n.open("drop")
	n.awaitRound(id)
	p.awaitReadiness("200 ready")

	n.on(id, `update_option('active_plugins', ['queuety/queuety.php']);`)
	n.on(id, queued(noteSite("again"), ""))
	n.awaitNote("again@2")
	p.stop()
}

func TestWordPressNetworkSweepsASiteWhoseActionsSQLCannotOrder(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	id := n.addShop()
	n.plugin("order", `add_filter('action_scheduler_claim_actions_order_by', fn () => 'ORDER BY action_id DESC');`)
	n.on(id, action("probe", noteSite("swept")))
	p := n.start()
	n.awaitNote("swept@2")
	p.awaitLine("own runner is called", `"site":"shop.test/"`)
	n.contains(n.finding("sites"), "warn", "shop.test/", "changes the order of its claims")
}

func TestWordPressNetworkCommandsChangeOneSiteOrEach(t *testing.T) {
	n := newNetworkWithPlugins(t)
	n.addSite("example.test/two/", "queuety")
	n.addSite("example.test/three/", "queuety")
	left := n.addSite("example.test/left/", "queuety")
	n.on(left, queued("", "")+`update_option('active_plugins', []);`)
	n.contains(n.run("status", "--sources=queuety", "--format=csv"), "4,example.test/left/,default,1,1,")

	n.refused(2, "dispatch works on one site", "dispatch", "nothing")
	n.equal("an id", n.run("dispatch", "nothing", "--url=example.test/two"), "1\n")
	n.equal("an id", n.run("dispatch", "nothing", "--sites=3"), "1\n")
	n.equal("bury", n.run("bury", "1", "--network", "--url=example.test/three/"), "Job 1 buried.\n")
	n.refused(2, "--url names one site, which contradicts --sites", "dispatch", "nothing", "--network", "--url=example.test/two", "--sites=3")
	n.equal("pause", n.run("pause", "mail", "--network", "--url=example.test/two"), "Queue mail paused.\n")
	n.equal("retry-buried", n.run("retry-buried"), "example.test/two/: Queued 0 buried jobs again.\nexample.test/three/: Queued 1 buried jobs again.\n")
	n.run("pause", "default", "--skip-sites=2")
	n.contains(n.run("flush", "--sources=queuety"), "Flushed 1 jobs: 1 completed")
	const states = "SELECT (SELECT status FROM wp_2_queuety_jobs), (SELECT status FROM wp_3_queuety_jobs)"
	n.equal("the jobs", n.query(states), "completed pending")

	p := n.start()
	n.awaitRound(1)
	n.run("resume", "default")
	n.awaitRows("completed completed", states)
	p.stop()
	n.contains(n.run("purge", "--older-than=0"), "example.test/three/: Purged 1 completed jobs")
	n.contains(n.run("fleet", "--url=example.test/left"), "No pool has reported")
	n.contains(n.run("recover"), "example.test/two/: Recovered 0 stale jobs.")
	n.lacks(n.poolTables(), "wp_4_")
}

func TestWordPressNetworkPausesOneSiteAndKeepsItsRunnersOut(t *testing.T) {
	needActionScheduler(t)
	n := newNetworkWithPlugins(t)
	n.addSite("example.test/paused/")
	n.addSite("example.test/other/")
	n.with("QUEUETY_REPORTING=100ms")
	shop := n.addShop()
	p := n.start()
	p.awaitReadiness("200 ready")
	c := n.openConsole()
	c.ask(http.MethodPost, "pause", url.Values{"site": {"2"}, "source": {"cron"}, "handler": {"probe"}, "action": {"pause"}})
	c.awaitPage("queues", "on example.test/paused/")
	n.run("pause", "--handler=probe", "--source=actions", "--url="+n.urls[shop])
	n.awaitRound(3)
	n.on(2, event("probe", noteSite("event")))
	n.on(shop, action("probe", noteSite("action")))
	n.on(3, event("probe", noteSite("event")))
	n.awaitNote("event@3")
	n.awaitRound(3)
	n.equal("what the site's own runner takes", n.on(shop, ownRunner), "0")
	n.equal("runs of the paused event", n.timesNoted("event@2"), 0)
	n.run("resume", "--handler=probe")
	n.awaitNote("event@2")
	n.awaitNote("action@4")
}
