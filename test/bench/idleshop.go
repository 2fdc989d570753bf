package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures what a shop with no visitors costs under a pool, and under a crontab.

const (
	idleShop    = "shop without visitors"
	shopPlugins = 15
	withPool    = idleShop + byPool
	withCrontab = idleShop + byCrontab
	// shopMinutes is how long both are measured, after settlingMinutes in which the plugins' first jobs run.
	shopMinutes, settlingMinutes = 5, 2
)

func pluginsDir() string { return os.Getenv("QUEUETY_PLUGINS_DIR") }

func idleShopTrials() []trial {
	if pluginsDir() == "" {
		return nil
	}
	return []trial{{name: idleShop, run: compareIdleShops, once: true}}
}

func idleShopTargets() []target {
	return append(usageTargets(withPool, withCrontab, "ms of CPU a minute", 1.5),
		target{figure: withPool + ": boots", unit: "a minute"}, target{figure: withPool + ": partial boots", unit: "a minute"})
}

// servedShop has a database server of its own, so that its cost is known while another shop runs beside it.
type servedShop struct{ *servedSite }

func compareIdleShops(b *bench, _ string) {
	requireLoopbackOnly()
	fmt.Fprintln(os.Stderr, "  Plugins:", strings.Join(chosenPlugins(), " "))
	pooled, stock := b.newShop(withPool), b.newShop(withCrontab)
	defer pooled.close()
	defer stock.close()
	var both sync.WaitGroup
	both.Go(pooled.install)
	both.Go(stock.install)
	both.Wait()
	pooled.servePool(1, timedBoots)
	stock.runCrontab(settlingMinutes)

	pooled.forgetTimings()
	pooledBefore, stockBefore := pooled.usage(), stock.usage()
	stock.runCrontab(shopMinutes)
	pooled.noteUsage(withPool, pooledBefore, shopMinutes)
	stock.noteUsage(withCrontab, stockBefore, shopMinutes)
	b.note(withPool+": boots", float64(len(pooled.boots().wholeMS))/shopMinutes)
	b.note(withPool+": partial boots", float64(pooled.boots().partial)/shopMinutes)
	pooled.checkThatPoolWorks()
}

// chosenPlugins is WooCommerce, and the first of the others by name. It brings its own Action Scheduler.
func chosenPlugins() []string {
	entries, err := os.ReadDir(pluginsDir())
	must(err)
	chosen := []string{"woocommerce"}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "woocommerce" && entry.Name() != "action-scheduler" {
			chosen = append(chosen, entry.Name())
		}
	}
	if len(chosen) < shopPlugins {
		panic(fmt.Sprintf("QUEUETY_PLUGINS_DIR needs WooCommerce and %d more plugins", shopPlugins-1))
	}
	return chosen[:shopPlugins]
}

func (b *bench) newShop(name string) *servedShop {
	server, err := testbed.StartServer()
	must(err)
	q := b.plainSite(name, server)
	// Links will not do: plugins write to their folders, and wp-admin finds the site by its own real path.
	for _, folder := range []string{"wp-admin", "wp-includes", "wp-content/themes"} {
		q.copyIn(filepath.Join(testbed.WordPressDir(), folder), folder)
	}
	for _, plugin := range chosenPlugins() {
		q.copyIn(filepath.Join(pluginsDir(), plugin), "wp-content/plugins/"+plugin)
	}
	must(q.site.AddHooks())
	addTimings(q.site)
	return &servedShop{serve(q)}
}

func (q *queue) copyIn(from, to string) {
	must(os.RemoveAll(filepath.Join(q.dir, to)))
	must(exec.Command("cp", "--archive", "--no-preserve=ownership", "--no-target-directory", from+"/.", filepath.Join(q.dir, to)).Run())
}

func (s *servedShop) close() {
	s.servedSite.close()
	s.Server.Close()
}

// install activates the plugins, and has wp-cron.php run the jobs that they begin with.
func (s *servedShop) install() {
	call := func(code string) {
		_, err := s.web.Own("/").Eval(`require '`+testbed.Fixture("plugins-work.php")+`';`+code, "SITE_WITHOUT_PLUGINS=1")
		must(err)
	}
	for _, plugin := range chosenPlugins() {
		call(`Probe\Plugins\activate('` + plugin + `');`)
	}
	call(`update_option('active_plugins', array_map(fn ($line) => strtok($line, ' '), file('activated')));`)
	for range 3 { // some redirect to a page of welcome first
		call(`Probe\Plugins\visit_dashboard();`)
	}
	for range 3 { // a job may add another
		await("the shop's requests to end", s.web.Web.Idle)
		call(`delete_transient('doing_cron'); wp_unschedule_hook('action_scheduler_run_queue');`) // which then is due at once
		must(s.web.Get("/wp-cron.php"))
	}
	await("the shop's requests to end", s.web.Web.Idle)
}

// runCrontab takes that many minutes.
func (s *servedShop) runCrontab(minutes int) {
	tick := time.NewTicker(time.Minute)
	defer tick.Stop()
	for range minutes {
		must(s.web.Get("/wp-cron.php"))
		<-tick.C
	}
}

// checkThatPoolWorks keeps a pool that has given up from counting as cheap.
func (s *servedShop) checkThatPoolWorks() {
	must(s.web.Get("/?bench=action&job=action"))
	must(s.web.Get("/?bench=event&job=event"))
	s.awaitWaits(2)
}
