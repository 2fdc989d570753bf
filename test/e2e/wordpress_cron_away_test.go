//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

const (
	stockPlugin = "wp-content/plugins/stock"
	// handlesStock keeps its work in a file that only a job loads.
	handlesStock = `<?php add_action('stock', function ($n) { require_once __DIR__ . '/inc/work.php'; count_stock($n); });`
	countsStock  = `<?php function count_stock($n) { Hooked\note("stock $n"); }`
)

// addStock writes a plugin or a theme that handles the hook "stock", as one that has long been installed.
func (s *site) addStock(folder, mainFile string) {
	s.write(folder+"/"+mainFile, handlesStock)
	s.write(folder+"/style.css", "/* Theme Name: Stock */")
	s.write(folder+"/inc/work.php", countsStock)
	s.age(folder+"/inc", folder, folder+"/..")
}

func (s *site) activateStock() {
	s.addStock(stockPlugin, "stock.php")
	s.php(`update_option('active_plugins', [...get_option('active_plugins'), 'stock/stock.php']);`)
}

func (s *site) age(paths ...string) {
	for _, path := range paths {
		s.must(os.Chtimes(s.path(path), time.Time{}, time.Now().Add(-time.Hour)))
	}
}

func (s *site) moveAway(folder string) (moveBack func()) {
	s.must(os.Rename(s.path(folder), s.path("away")))
	return func() { s.must(os.Rename(s.path("away"), s.path(folder))) }
}

func stockEvent(n int) string {
	return fmt.Sprintf(`wp_schedule_single_event(time(), 'stock', [%d]);`, n)
}

// awaitWaiting waits until the pool has found a plugin or theme missing, and checks that no job has run meanwhile.
func (p *pool) awaitWaiting() {
	p.q.Helper()
	p.q.await("the pool to wait, or to go on without it", func() bool {
		return strings.Contains(p.log(), "maintenance mode") || strings.Contains(p.q.read("notes"), "behind")
	})
	p.q.lacks(p.q.read("notes"), "behind")
}

var behind = event("probe", `note('behind');`)

func TestWordPressCronLosesNoEventWhileAFolderIsAway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flag    string
		install func(*site) (folder string)
	}{
		"a plugin":                 {"--workers=2", func(s *site) string { s.activateStock(); return stockPlugin }},
		"one process for all jobs": {"--isolation=worker", func(s *site) string { s.activateStock(); return stockPlugin }},
		"the theme": {"--workers=1", func(s *site) string {
			s.addStock("wp-content/themes/stock", "functions.php")
			s.php(`update_option('template', 'stock'); update_option('stylesheet', 'stock');`)
			return "wp-content/themes/stock"
		}},
		"a linked plugin": {"--workers=1", func(s *site) string {
			s.addStock("shared/stock", "stock.php")
			s.must(os.Symlink("../../shared/stock", s.path(stockPlugin)))
			s.age("wp-content/plugins")
			s.php(`update_option('active_plugins', ['stock/stock.php']);`)
			return "shared/stock"
		}},
		"a network's plugin": {"--network", func(s *site) string {
			s.must(s.wp.BecomeNetwork())
			s.addStock(stockPlugin, "stock.php")
			s.php(`update_site_option('active_sitewide_plugins', ['stock/stock.php' => 1]);`)
			s.must(s.wp.PutEventsOff())
			return stockPlugin
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			folder := c.install(s)
			s.php(event("probe", `note('before');`))
			p := s.start(c.flag)
			s.awaitNote("before")
			moveBack := s.moveAway(folder)
			s.php(stockEvent(1) + stockEvent(2) + behind)
			p.awaitWaiting()
			moveBack()
			s.awaitNoteCount(4)
			p.stop()
			s.equal("notes", s.sortedNotes(), "before behind stock 1 stock 2")
			s.equal("alarms", alarms.FindAllString(p.log(), -1), "[]")
			s.equal("what is remembered", s.query(missingSince), "")
		})
	}
}

func TestWordPressCronPoolThatStartsWhileAPluginIsAwayWaitsForIt(t *testing.T) {
	s := newPlainSite(t)
	s.activateStock()
	s.php(stockEvent(1) + behind)
	moveBack := s.moveAway(stockPlugin)
	p := s.start()
	p.awaitWaiting()
	s.contains(p.log(), "stock/stock.php")
	moveBack()
	s.awaitNote("stock 1")
	s.equal("alarms", alarms.FindAllString(p.log(), -1), "[]")
}

func TestWordPressCronUsesNoProcessThatAPluginWasAwayFromAsItBooted(t *testing.T) {
	s := newPlainSite(t)
	s.activateStock()
	s.write("wp-content/plugins/early.php", `<?php if (isset($GLOBALS['queuety_pool']) && !is_file(Hooked\path('spared'))) {
		rename(__DIR__ . '/stock', Hooked\path('away'));
		add_action('init', fn () => rename(Hooked\path('away'), __DIR__ . '/stock'));
	}`)
	s.php(`update_option('active_plugins', ['early.php', 'stock/stock.php']);` + stockEvent(1) + behind)
	p := s.start()
	p.awaitWaiting()
	s.open("spared")
	s.awaitNote("stock 1")
}

func TestWordPressCronWaitsForAPluginThatIsHalfUnpacked(t *testing.T) {
	s := newPlainSite(t)
	s.activateStock()
	s.php(stockEvent(1) + behind)
	s.must(os.RemoveAll(s.path(stockPlugin)))
	s.write(stockPlugin+"/stock.php", handlesStock)
	s.must(os.MkdirAll(s.path(stockPlugin+"/inc"), 0o755))
	p := s.start()
	unpacked := 0
	s.await("the pool to wait, or to go on without it", func() bool {
		unpacked++
		s.write(fmt.Sprint(stockPlugin, "/inc/", unpacked), "")
		return strings.Contains(p.log(), "maintenance mode") || strings.Contains(p.log(), "event failed")
	})
	s.write(stockPlugin+"/inc/work.php", countsStock)
	s.awaitNote("behind")
	s.equal("alarms", alarms.FindAllString(p.log(), -1), "[]")
	s.awaitNote("stock 1")
}

func TestWordPressCronFlushRunsTheEventOfAPluginThatWasJustInstalled(t *testing.T) {
	s := newPlainSite(t)
	s.php(`update_option('active_plugins', ['stock/stock.php']);` + stockEvent(1))
	s.write(stockPlugin+"/stock.php", handlesStock)
	s.write(stockPlugin+"/inc/work.php", countsStock)
	s.run("flush")
	s.equal("notes", s.notes(), []string{"stock 1"})
}

const missingSince = "SELECT option_value FROM wp_options WHERE option_name = 'queuety_pool_missing_since'"

func TestWordPressCronGoesOnWithoutAPluginThatStaysAway(t *testing.T) {
	s := newPlainSite(t)
	s.activateStock()
	s.php(behind)
	s.moveAway(stockPlugin)
	p := s.start()
	p.awaitWaiting()
	// A minute passes, though the folder of plugins has only just changed.
	s.exec("UPDATE wp_options SET option_value = ? WHERE option_name = 'queuety_pool_missing_since'",
		fmt.Sprintf(`{"plugin stock/stock.php":%d}`, time.Now().Unix()-60))
	s.awaitNote("behind")
}

func TestWordPressCronDoesNotWaitForAPluginThatHasLongBeenMissing(t *testing.T) {
	s := newPlainSite(t)
	s.php(`update_option('active_plugins', ['gone/gone.php']);` + event("probe", `note('first');`))
	s.age("wp-content/plugins")
	s.run("flush")
	s.write("wp-content/plugins/unrelated/unrelated.php", "<?php")
	s.php(event("probe", `note('second');`))
	s.run("flush")
	s.equal("notes", s.notes(), []string{"first", "second"})
}
