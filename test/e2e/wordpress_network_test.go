//go:build wordpress || host

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWordPressNetworkRunsEachEventInAProcessOfItsOwnSite(t *testing.T) {
	n := newNetwork(t, "example.test/folder/", "sub.example.test/", "mapped.test/", "example.test/idle/")
	for id := 2; id <= 4; id++ {
		n.write(fmt.Sprintf("wp-content/plugins/own%d.php", id), fmt.Sprintf(`<?php define('OWN_PLUGIN', 'plugin%d');`, id))
		n.write(fmt.Sprintf("wp-content/themes/own%d/style.css", id), "/* Theme Name: Own */")
		n.write(fmt.Sprintf("wp-content/themes/own%d/index.php", id), "")
		n.write(fmt.Sprintf("wp-content/themes/own%d/functions.php", id), fmt.Sprintf(`<?php define('OWN_THEME', 'theme%d');`, id))
		n.on(id, fmt.Sprintf(`update_option('active_plugins', ['own%[1]d.php']); update_option('template', 'own%[1]d'); update_option('stylesheet', 'own%[1]d');`, id))
		n.on(id, event("probe", `note(implode(',', [get_current_blog_id(), OWN_PLUGIN, OWN_THEME, $_SERVER['HTTP_HOST'], +ms_is_switched(), +is_ssl()]));`))
	}
	n.age("wp-content/themes") // or the other sites' theme, which is missing, may just have gone
	n.on(4, `update_option('home', 'https://mapped.test');`)
	p := n.start("--workers=1")
	n.awaitNoteCount(3)
	n.equal("notes", n.sortedNotes(), "2,plugin2,theme2,example.test,0,0 3,plugin3,theme3,sub.example.test,0,0 4,plugin4,theme4,mapped.test,0,1")
	n.awaitRound(1)
	n.equal("boots of the sites with an event", []int{n.boots(2), n.boots(3), n.boots(4)}, []int{1, 1, 2}) // a short one finds that site 4 has https
	n.equal("boots of the idle site", n.boots(5), 0)
	n.equal("sites", p.metric("sites "), 5)
	n.lacks(p.get("/metrics"), "example.test")
	p.stop() // which writes the tallies, if that is still to be done
	n.equal("the pool's tables", strings.ReplaceAll(n.poolTables(), "wp_queuety_pool_", ""),
		"hook_claims; hook_events; hook_failures; hook_pauses; hook_runs; hook_schema; hook_tallies; machines; receivers; schema")
	n.lacks(p.log(), `"level":"warn"`, `"level":"error"`)
}

func TestWordPressNetworkHasMoreSitesWithWorkThanItOpens(t *testing.T) {
	const sites = 20
	n := newNetwork(t, "example.test/s2/")
	n.on(2, event("probe_0", noteSite("a"))+event("probe_1", noteSite("b")))
	n.copySite2(sites)
	var want []string
	for id := 2; id <= sites; id++ {
		want = append(want, fmt.Sprint("a@", id), fmt.Sprint("b@", id))
	}
	first, second := n.start("--workers=1"), n.start("--workers=2")
	n.await("every event", func() bool {
		if open := first.metric("sites_open"); open > 6 {
			t.Fatalf("%d sites are open for one worker", open)
		}
		return len(n.notes()) >= len(want)
	})
	first.stop()
	second.stop()
	n.equal("notes", n.sortedNotes(), strings.Join(slices.Sorted(slices.Values(want)), " "))
	n.equal("claims", n.query(countHookClaims), 0)
}

func TestWordPressNetworkFollowsItsSites(t *testing.T) {
	n := newNetwork(t, "example.test/archived/", "example.test/deleted/", "example.test/moved/")
	n.on(3, event("probe", `gate('deletion');`))
	p := n.start("--workers=2")
	n.awaitNote("at deletion")

	n.php(`update_blog_status(2, 'archived', 1); wp_delete_site(3); wp_update_site(4, ['domain' => 'moved.test', 'path' => '/']);`)
	n.urls[4] = "moved.test/"
	added := n.addSite("example.test/added/")
	p.awaitLine("has been archived", "example.test/archived/")
	p.awaitLine("has been deleted", "example.test/deleted/")
	n.open("deletion")
	n.php(`switch_to_blog(2);` + event("probe", noteSite("revived")))
	n.on(4, event("probe", `note($_SERVER['HTTP_HOST']);`))
	n.on(added, event("probe", noteSite("added")))
	n.awaitNote("moved.test")
	n.awaitNote("added@5")
	n.awaitRound(1)
	n.equal("runs on the archived site", n.timesNoted("revived@2"), 0)
	n.awaitRows("0", countHookClaims)
	p.awaitReadiness("200 ready")

	n.php(`update_blog_status(2, 'archived', 0);`)
	n.awaitNote("revived@2")
	n.equal("sites", p.metric("sites "), 4)
	p.stop()
}

func TestWordPressNetworkSetsASiteAsideThatDoesNotLoad(t *testing.T) {
	for _, broken := range []int{1, 2} {
		t.Run(fmt.Sprint("site ", broken), func(t *testing.T) {
			n := newNetwork(t, "example.test/two/", "example.test/well/")
			n.breakable()
			n.write("broken", fmt.Sprint(broken))
			n.on(broken, event("probe", noteSite("mended")))
			p := n.start("--workers=1")
			p.awaitLine("a site cannot run its jobs", `"site":"`+n.urls[broken]+`"`, "no_such_function")
			n.awaitRound(3)
			n.equal("failing sites", p.metric("sites_failing"), 1)
			n.equal("workers that have exited", p.metric("worker_exits_total"), 0)
			n.equal("readiness", p.get("/readyz"), "200 ready")
			n.contains(p.get("/"), n.urls[broken], "Its jobs wait")
			n.contains(n.finding("sites"), "warn", n.urls[broken]+" does not load", "no_such_function")
			_, complaint, code := n.try("", "flush")
			n.equal("the exit status of a flush", code, 1)
			n.contains(complaint, "the jobs of these sites were left, for the reasons in the log: "+n.urls[broken])

			n.must(os.Remove(n.path("broken")))
			n.awaitNote(fmt.Sprint("mended@", broken))
			p.awaitLine("a site loads again")
			p.stop()
			n.equal("complaints", strings.Count(p.log(), "a site cannot run its jobs"), 1)
		})
	}
}

func TestWordPressNetworkGoesOnWhileTheBootsOfSomeSitesHang(t *testing.T) {
	n := newNetwork(t, "example.test/s2/")
	n.breakable()
	n.on(2, event("probe_0", noteSite("a"))+event("probe_1", noteSite("b")))
	n.copySite2(4)
	well := n.addSite("example.test/well/")
	n.write("hung", "1 2 3 4")
	p := n.start("--workers=1")
	p.awaitLine("first site does not load", `"site":"example.test/well/"`)
	n.await("the worker and a try to boot each", func() bool { return n.boots(2) > 1 && n.boots(3) > 1 && n.boots(4) > 1 })
	n.awaitRound(well)
	n.equal("boots of a site with two events", n.boots(4), 2)
	n.equal("readiness", p.get("/readyz"), "200 ready")

	// The boots that hang go on doing so.
	n.write("hung", "")
	p.Signal(syscall.SIGHUP)
	for id := 2; id <= 4; id++ {
		n.awaitNote(fmt.Sprint("a@", id))
		n.awaitNote(fmt.Sprint("b@", id))
	}
}

func TestWordPressNetworkRunsTheJobsOfASiteThatIsSlowToBoot(t *testing.T) {
	n := newNetwork(t, "example.test/slow/")
	n.on(2, event("probe", noteSite("ran")))
	// Its first boot outlasts the worker's patience, and must not be cut off. It ends once a second has begun.
	n.plugin("slow", `if (getenv('QUEUETY_NETWORK') && get_current_blog_id() === 2) {
		while (substr_count(file_get_contents(\Hooked\path('boots')), "2\n") < 2) { usleep(10000); }
		add_action('shutdown', fn () => \Hooked\note('exit'));
	}`)
	p := n.start()
	n.awaitNote("ran@2")
	n.await("every process to exit in order", func() bool { return n.timesNoted("exit") == n.boots(2) })
	n.lacks(p.log(), `"level":"error"`)
}

func TestWordPressNetworkIsUnreadyAfterABrokenDeployThoughItIsIdle(t *testing.T) {
	n := newNetwork(t, "example.test/s2/")
	n.copySite2(6)
	p := n.start()
	p.awaitReadiness("200 ready")
	n.plugin("deploy", `no_such_function();`)
	p.awaitReadiness("503 no site loads; see the log")
	n.equal("failing sites", p.metric("sites_failing"), 3)
	n.plugin("deploy", "")
	p.awaitReadiness("200 ready")
}

func TestWordPressNetworkBlamesNoSiteForAnOutage(t *testing.T) {
	n := newNetwork(t, "example.test/two/")
	proxy, err := testbed.NewProxy(n.db.Server.Address)
	n.must(err)
	t.Cleanup(proxy.Close)
	n.plugin("waits", `getenv('QUEUETY_NETWORK') && get_current_blog_id() === 2 && add_action('init', function () {
		file_put_contents(\Hooked\path('booting'), 'yes');
		while (!is_file(\Hooked\path('down'))) { usleep(5000); }
		$GLOBALS['wpdb']->reconnect_retries = 0;
		$GLOBALS['wpdb']->query('SELECT 1');
	});`)
	n.on(2, event("probe", noteSite("ran")))
	p := n.start("SITE_DB_HOST=" + proxy.Address)
	n.await("the boot", func() bool { return n.read("booting") != "" })
	proxy.SetDown(true)
	n.open("down")
	p.awaitLog("does not say which sites have work")
	p.awaitMetric("database_errors_total", 15)
	proxy.SetDown(false)
	n.awaitNote("ran@2")
	n.lacks(p.log(), "a site cannot run its jobs")
}

func TestWordPressNetworkGoesOnWhileOneSitesTableIsLocked(t *testing.T) {
	n := newNetwork(t, "example.test/locked/", "example.test/well/")
	n.on(2, event("probe", noteSite("unlocked")))
	locker, err := n.db.Conn(context.Background())
	n.must(err)
	defer func() { _ = locker.Close() }()
	_, err = locker.ExecContext(context.Background(), "LOCK TABLES wp_2_options WRITE")
	n.must(err)
	p := n.start()
	p.awaitLine("cannot be read", "example.test/locked/")
	n.awaitRound(3)
	_, err = locker.ExecContext(context.Background(), "UNLOCK TABLES")
	n.must(err)
	n.awaitNote("unlocked@2")
}

func TestWordPressNetworkServesTheSitesThatAreNamed(t *testing.T) {
	n := newNetwork(t, "example.test/two/", "three.example.test/", "example.test/four/")
	for id := 1; id <= 4; id++ {
		n.on(id, event("probe", noteSite("ran")))
	}
	n.run("flush", "--sites= HTTPS://Example.test/Two ,3,\r\n", "--sites=4", "--skip-sites=three.example.test")
	n.equal("notes", n.sortedNotes(), "ran@2 ran@4")
	n.run("flush", "--url=three.example.test")
	n.equal("notes after a flush of one site", n.sortedNotes(), "ran@2 ran@3 ran@4")

	n.refused(2, "--sites names 9, example.test/nine, which this network has no site of", "flush", "--sites=9,example.test/nine")
	n.refused(2, "--skip-sites names example.test/tow", "status", "--skip-sites=example.test/tow")
	n.refused(2, `"-3" is neither a site's id nor its URL`, "flush", "--sites=2,-3")
	n.refused(2, "want at least one site", "flush", "--sites=")
	n.refused(2, "--sites needs --network", "flush", "--sites=2", "--network=off")
	n.php(`update_blog_status(4, 'spam', 1);`)
	for _, command := range []string{"flush", "status"} {
		_, warning, _ := n.try("", command, "--sites=4")
		n.contains(warning, "--sites names example.test/four/, which is archived, deactivated or marked as spam")
	}
}

func TestWordPressNetworkIsRefusedOnASingleSite(t *testing.T) {
	s := newPlainSite(t)
	s.refused(2, "--network needs a multisite network", "--network")
}

func TestWordPressNetworkRunsNoEventTwiceBesideAPoolForOneSite(t *testing.T) {
	const events = 30
	n := newNetwork(t, "example.test/shared/")
	n.on(2, fmt.Sprintf(`for ($i = 0; $i < %d; $i++) { wp_schedule_single_event(time(), 'probe_' . $i %% 3, ["usleep(100000); note($i);"]); }`, events))
	const bothAtOnce = "--parallel=probe_*=2"
	alone, whole := n.start("--workers=1", bothAtOnce, "--url=example.test/shared"), n.start("--workers=1", bothAtOnce)
	n.awaitNoteCount(events)
	alone.awaitMetric("jobs_total", 1)
	whole.awaitMetric("jobs_total", 1)
	var machines []struct{ Machine string }
	n.runJSON(&machines, "fleet")
	n.equal("machines", len(machines), 2)
	alone.stop()
	whole.stop()
	n.equal("runs", len(n.notes()), events)
	n.equal("events that have run", len(slices.Compact(slices.Sorted(slices.Values(n.notes())))), events)
}

func TestWordPressNetworkRecoversTheEventOfADeadPool(t *testing.T) {
	n := newNetwork(t, "example.test/two/")
	n.on(2, event("probe", `gate('never');`)+event("probe", noteSite("next")))
	dead := n.start("--lease=1s")
	n.awaitNote("at never")
	dead.killWhole()
	p := n.start("--lease=1s")
	p.awaitLine("event failed", "went silent", `"site":"example.test/two/"`)
	n.awaitNote("next@2")
	n.equal("runs of the lost event", n.timesNoted("at never"), 1)
}

func TestWordPressNetworkLeavesEventsToAPluginThatRunsThem(t *testing.T) {
	n := newNetwork(t, "example.test/other/")
	n.write("wp-content/plugins/runner.php", `<?php namespace HM\Cavalcade\Plugin; class Job {}`)
	n.on(2, `update_option('active_plugins', ['runner.php']);`+event("probe", noteSite("ran")))
	p := n.start()
	p.awaitLine("WP-Cron is left to the plugin", "example.test/other/")
	n.awaitRound(1)
	boots := n.boots(2)
	n.awaitRound(1)
	n.equal("boots since", n.boots(2), boots)
	n.equal("runs", n.timesNoted("ran@2"), 0)

	n.on(2, `update_option('active_plugins', []);`)
	n.awaitNote("ran@2")
}

func TestWordPressNetworkKeepsAVisitFromRunningEventsBesideItsOwn(t *testing.T) {
	n := newNetwork(t, "example.test/two/")
	n.on(2, event("probe", `gate('visit');`)+event("probe", noteSite("second")))
	n.start()
	n.awaitNote("at visit")
	_, err := n.wp.At(n.urls[2]).Eval(`require 'wp-cron.php';`, n.mark())
	n.must(err)
	n.equal("runs by the visit", n.timesNoted("second@2"), 0)
	n.open("visit")
	n.awaitNote("second@2")
}

func TestWordPressNetworkIsShownWholeOrBySite(t *testing.T) {
	n := newNetwork(t, "example.test/two/", "example.test/<b>/")
	n.on(2, event("probe", `gate('look');`)+event("probe", ""))
	var statuses []struct {
		SiteID    int `json:"site_id"`
		Site      string
		Claimable int
	}
	n.runJSON(&statuses, "status", "--skip-sites=3")
	n.equal("status", statuses, "[{1 example.test/ 0} {2 example.test/two/ 2}]")
	n.lacks(n.run("status", "--url=example.test/two", "--format=csv"), "site")
	var next []struct{ Site, Handler string }
	n.runJSON(&next, "list", "--limit=2")
	n.equal("list", next, "[{example.test/two/ probe} {example.test/two/ probe}]")
	n.refused(2, "inspect works on one site, and the variable QUEUETY_NETWORK means 3; give --url", "inspect", "5")

	p := n.start()
	n.awaitNote("at look")
	n.await("the page", func() bool {
		return strings.Contains(p.get("/"), `cron</span> <a href="?site=2">example.test/two/</a>`)
	})
	n.lacks(p.get("/"), " · on ")
	n.contains(p.get("/?site=+http://Example.test/two"), "200 ", "site 2;", "probe")
	n.contains(p.get("/?site=1"), "Nothing is running")
	n.contains(p.get("/?site=<i>"), "404 ", "serves no site &lt;i&gt;")
	n.equal("the backlog", p.metric(`backlog_claimable{queue="cron"`), 1)
}

func TestWordPressNetworkDoctorCountsWhatItsSitesNeed(t *testing.T) {
	n := newNetwork(t, "example.test/two/", "example.test/three/")
	n.php(`update_blog_status(3, 'spam', 1);`)
	n.contains(n.finding("network"), "ok", "2 of its 3 sites are served")
	n.contains(n.finding("sites"), "ok", "all 2 load")
	n.contains(n.finding("connections", "--max-workers=6"), "ok", "the pool needs up to 31")
	n.contains(n.finding("network", "--max-workers=6", "QUEUETY_NETWORK=off"), "warn", "1 of the network's 2 sites", "up to 62 connections", "give --network")
	n.equal("the pool's tables", n.poolTables(), "")
}
