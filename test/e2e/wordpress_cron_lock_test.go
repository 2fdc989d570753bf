//go:build wordpress || host

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// lockedFor is PHP that prints for how many more seconds WP-Cron's lock keeps wp-cron.php out.
const lockedFor = `echo (int) max((float) get_transient('doing_cron') + WP_CRON_LOCK_TIMEOUT - microtime(true), 0);`

const lockRows = "SELECT COUNT(*) FROM wp_options WHERE option_name LIKE '%doing_cron' OR option_name LIKE 'queuety%lock%'"

func (s *site) awaitCronLock() {
	s.Helper()
	s.await("WP-Cron's lock", func() bool { return s.php(lockedFor) != "0" })
}

func TestWordPressCronLockIsFreeAtAStopAndLapsesInAMinute(t *testing.T) {
	t.Parallel()
	for _, timeout := range []string{"900", "5"} {
		t.Run(timeout, func(t *testing.T) {
			s := newPlainSite(t)
			s.write("more-config.php", "<?php define('WP_CRON_LOCK_TIMEOUT', "+timeout+");")
			p := s.start("--housekeeping=1s")
			s.awaitCronLock()
			seconds, _ := strconv.Atoi(s.php(lockedFor))
			s.equal(fmt.Sprint("whether ", seconds, " s outlast the site's 5 and end within a minute"), seconds > 5 && seconds <= 60, true)
			p.stop()
			s.equal("seconds after the stop", s.php(lockedFor), 0)
			s.equal("rows", s.query(lockRows), 0)
		})
	}
}

func TestWordPressCronLockIsHeldUntilAStoppingPoolsLastEventEnds(t *testing.T) {
	s := newPlainSite(t)
	// Freeing the lock takes one boot, so each of these leaves time for that.
	looks := strings.Repeat(`note(shell_exec(PHP_BINARY . ' -r ' . escapeshellarg('require "wp-load.php"; echo (int) (bool) get_transient("doing_cron");')));`, 4)
	s.php(event("probe", `gate('stopping');`+looks))
	p := s.start()
	s.awaitNote("at stopping")
	s.awaitCronLock()
	p.Signal(syscall.SIGTERM)
	p.awaitLog("draining")
	s.open("stopping")
	p.awaitExit(0)
	s.equal("whether it was held", s.notes()[2:], "[1 1 1 1]")
	s.equal("seconds after the stop", s.php(lockedFor), 0)
}

// awaitCronLockRenewal is for a time in which only a running event's worker renews it.
func (s *site) awaitCronLockRenewal(options string) {
	s.Helper()
	lock := "SELECT option_value FROM " + options + " WHERE option_name = '_transient_doing_cron'"
	before := s.query(lock)
	s.await("a renewal", func() bool { return s.query(lock) > before })
}

func TestWordPressCronLockIsRenewedForAnEventWhileTheSiteIsUpdated(t *testing.T) {
	s := newPlainSite(t)
	// Each of these needs all of WordPress.
	const buffer = `ob_start(fn ($page) => is_user_logged_in() ? '' : $page);`
	s.plugin("timeout", `define('WP_CRON_LOCK_TIMEOUT', 900); add_action('shutdown', fn () => is_user_logged_in());`+buffer)
	s.write("wp-content/advanced-cache.php", "<?php "+buffer)
	s.write("more-config.php", "<?php define('WP_CACHE', true);")
	s.write("wp-config.php", s.read("wp-config.php")+"\nfunction_exists('wp_mail') || exit;")
	s.php(event("probe", `gate('long');`))
	p := s.start("--housekeeping=200ms")
	s.awaitNote("at long")
	s.awaitCronLock()
	s.write(".maintenance", "<?php $upgrading = time();")
	p.awaitLine("the upkeep of actions and events failed", "maintenance mode")
	p.Signal(syscall.SIGTERM)
	p.awaitLog("draining")
	s.awaitCronLockRenewal("wp_options")
	s.equal("whether it ends within a minute", s.query(
		"SELECT option_value + 900 - UNIX_TIMESTAMP() BETWEEN 0 AND 61 FROM wp_options WHERE option_name = '_transient_doing_cron'"), 1)
	s.open("long")
	p.awaitExit(0)
	s.equal("rows after the stop", s.query(lockRows), 0)
	s.equal("whether it has warned", strings.Contains(p.log(), `"level":"warn"`), false)
}

func TestWordPressNetworkRenewsTheLockOfASiteWhoseEventRuns(t *testing.T) {
	n := newNetwork(t, "example.test/other/")
	n.on(2, event("probe", `gate('long');`))
	p := n.start()
	n.awaitNote("at long")
	n.awaitCronLockRenewal("wp_2_options")
	n.open("long")
	p.stop()
	n.equal("seconds after the stop", n.on(2, lockedFor), 0)
}

func TestWordPressCronLockIsHeldOnAnOptionWithoutEvents(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("none", `add_filter('schedule_event', '__return_false');`)
	s.php(`_set_cron_array([]);`)
	s.start()
	s.awaitCronLock()
	s.equal("events", s.php(`echo count(array_filter(_get_cron_array()));`), 0)
}

func TestWordPressCronLockIsFreedByTheLastPool(t *testing.T) {
	s := newPlainSite(t)
	first := s.start()
	s.awaitCronLock()
	before := s.php(`echo get_transient('doing_cron');`)
	second := s.start()
	s.await("the second pool to take it", func() bool { return s.php(`echo get_transient('doing_cron');`) != before })
	second.stop()
	s.equal("whether it is free while a pool goes on", s.php(lockedFor) == "0", false)
	first.stop()
	s.equal("seconds after the last stop", s.php(lockedFor), 0)
}

func TestWordPressCronLockOfTheSitesOwnRunnerOutlastsAStop(t *testing.T) {
	n := newNetwork(t, "example.test/busy/", "example.test/idle/")
	n.write("more-config.php", n.read("more-config.php")+"\ndefine('WP_CRON_LOCK_TIMEOUT', 900);")
	n.on(2, event("probe", noteSite("ran")))
	n.on(3, event("probe", noteSite("ran")))
	p := n.start()
	n.awaitNoteCount(2)
	seconds, _ := strconv.Atoi(n.on(3, lockedFor))
	n.equal(fmt.Sprint("whether a lock of ", seconds, " s is held, and ends within a minute"), seconds > 0 && seconds <= 60, true)
	ofRunner := n.on(2, `set_transient('doing_cron', $lock = sprintf('%.22F', microtime(true))); echo $lock;`) // as wp-cron.php takes it
	p.stop()
	n.equal("the runner's lock", n.on(2, `echo get_transient('doing_cron');`), ofRunner)
	n.equal("seconds of the pool's", n.on(3, lockedFor), 0)
}

func TestWordPressCronLockIsNotHeldOnAnOptionThatCannotBeRead(t *testing.T) {
	s := newPlainSite(t)
	p := s.start("--housekeeping=1s")
	s.awaitCronLock()
	// WordPress would start the option afresh at its next boot.
	s.plugin("unchanged", `add_filter('pre_update_option_cron', fn ($new, $old) => $old, 10, 2);`)
	s.exec("UPDATE wp_options SET option_value = LEFT(option_value, 60) WHERE option_name = 'cron'")
	p.awaitLine("corrupt", "cannot be unserialized")
	s.awaitRows("0", lockRows)
}

func TestWordPressNetworkTakesNoLockForAnEventThatTheSiteCannotRead(t *testing.T) {
	n := newNetwork(t, "example.test/other/")
	n.on(2, event("probe", noteSite("ran")))
	n.plugin("unreadable", `add_filter('option_cron', fn () => ['version' => 2]); add_filter('pre_update_option_cron', fn ($new, $old) => $old, 10, 2);`)
	n.start().awaitLine("a job cannot be started")
	n.equal("rows", n.query(strings.Replace(lockRows, "wp_", "wp_2_", 1)), 0)
}

// A write of the cron option locks the journal's names and then adds one. A renewal that waited for that would deadlock with it.
func TestWordPressCronLockIsRenewedWhileTheJournalIsLocked(t *testing.T) {
	s := newPlainSite(t)
	s.start()
	s.awaitCronLock()
	const holder = " WHERE option_name LIKE 'queuety_pool_cron_lock_%'"
	const until = "2111111111"
	s.exec("UPDATE wp_options SET option_value = " + until + holder)
	tx, err := s.db.Begin()
	s.must(err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec(`SELECT option_value FROM wp_options
		WHERE option_name BETWEEN 'queuety_pool_cron_journal_' AND 'queuety_pool_cron_journal_z' LOCK IN SHARE MODE`)
	s.must(err)
	s.php(event("probe", `note('ran');`))
	s.awaitRows("1", "SELECT option_value < "+until+" FROM wp_options"+holder)
	s.must(tx.Rollback())
	s.awaitNote("ran")
}
