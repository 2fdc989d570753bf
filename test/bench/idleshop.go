package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures what a shop with no visitors costs under a pool, and under a crontab.

const (
	idleShop    = "shop without visitors"
	shopPlugins = 15
	withPool    = idleShop + ", pool"
	withCrontab = idleShop + ", crontab"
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
	const unit = "ms of CPU a minute"
	all := []target{{figure: withPool, against: withCrontab, unit: unit, most: 3}}
	for _, part := range []string{"parent", "workers", "PHP", "web server", "database"} {
		all = append(all, target{figure: withPool + ": " + part, unit: unit}, target{figure: withCrontab + ": " + part, unit: unit})
	}
	return append(all, target{figure: withPool + ": boots", unit: "a minute"}, target{figure: withPool + ": partial boots", unit: "a minute"})
}

// servedShop has a database server of its own, so that its cost is known while another shop runs beside it.
type servedShop struct {
	*queue
	web  *testbed.ServedSite
	pool int // its process, or 0
}

func compareIdleShops(b *bench, _ string) {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback == 0 }) {
		panic("plugins run only in a network namespace that has nothing but loopback: use `make bench`")
	}
	fmt.Fprintln(os.Stderr, "  Plugins:", strings.Join(chosenPlugins(), " "))
	pooled, stock := b.newShop(withPool), b.newShop(withCrontab)
	defer pooled.close()
	defer stock.close()
	var both sync.WaitGroup
	both.Go(pooled.install)
	both.Go(stock.install)
	both.Wait()
	pooled.pool = pooled.launchPool(1, "--sources=all", timedBoots).Process.Pid
	stock.runCrontab(settlingMinutes)

	pooled.forgetTimings()
	before := map[*servedShop]map[string]time.Duration{pooled: pooled.usage(), stock: stock.usage()}
	stock.runCrontab(shopMinutes)
	for name, s := range map[string]*servedShop{withPool: pooled, withCrontab: stock} {
		var total time.Duration
		for part, used := range s.usage() {
			total += used - before[s][part]
			b.note(name+": "+part, milliseconds(used-before[s][part])/shopMinutes)
		}
		b.note(name, milliseconds(total)/shopMinutes)
	}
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
	s := &servedShop{queue: b.plainSite(name, server, b.binaries)}
	// Links will not do: plugins write to their folders, and wp-admin finds the site by its own real path.
	for _, folder := range []string{"wp-admin", "wp-includes", "wp-content/themes"} {
		s.copyIn(filepath.Join(testbed.WordPressDir(), folder), folder)
	}
	for _, plugin := range chosenPlugins() {
		s.copyIn(filepath.Join(pluginsDir(), plugin), "wp-content/plugins/"+plugin)
	}
	must(s.site.AddHooks())
	addTimings(s.site)
	s.web, err = s.site.Serve(s.Database, s.mark())
	must(err)
	s.site = s.web.Site
	return s
}

func (s *servedShop) copyIn(from, to string) {
	must(os.RemoveAll(filepath.Join(s.dir, to)))
	must(exec.Command("cp", "--archive", "--no-preserve=ownership", "--no-target-directory", from+"/.", filepath.Join(s.dir, to)).Run())
}

func (s *servedShop) close() {
	s.web.Close()
	s.stop()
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

// usage is the CPU time so far of each part. A pool's jobs may request their own site, so its web server counts too.
func (s *servedShop) usage() map[string]time.Duration {
	parts := map[string]time.Duration{"database": cpuTime(s.Server.PID()), "web server": treeCPU(s.web.Web.PIDs()...)}
	if s.pool == 0 {
		return parts
	}
	parts["parent"] = cpuTime(s.pool)
	for _, child := range testbed.Children(s.pool) {
		if child.Comm == "queuety-child" {
			parts["workers"] += cpuTime(child.PID)
		}
	}
	parts["PHP"] = treeCPU(s.pool) - parts["parent"] - parts["workers"]
	return parts
}

// checkThatPoolWorks keeps a pool that has given up from counting as cheap.
func (s *servedShop) checkThatPoolWorks() {
	must(s.web.Get("/?bench=action&job=action"))
	must(s.web.Get("/?bench=event&job=event"))
	s.awaitWaits(2)
}
