//go:build wordpress || host

package e2e

import (
	"slices"
	"strings"
	"testing"
)

// isBarred is PHP that prints 1 if WordPress would find no event due, though one is.
const isBarred = `add_filter('option_cron', function ($all) { $all[5]['due'] = []; uksort($all, 'strnatcasecmp'); return $all; });
	echo (int) (wp_get_ready_cron_jobs() === []);`

// runWPCron is PHP that does what a request to wp-cron.php does.
const runWPCron = `passthru(PHP_BINARY . ' -r ' . escapeshellarg('$_SERVER += ["HTTP_HOST" => "example.test", "REQUEST_URI" => "/wp-cron.php"];
	$_GET["doing_wp_cron"] = "' . get_transient('doing_cron') . '"; require "wp-cron.php";'));`

const takeLockAsWordPress = `set_transient('doing_cron', sprintf('%.22F', microtime(true)));`

func TestWordPressCronOwnRunnerStaysOutWithoutTheLock(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.php(first + event("probe", `note('ran');`))
	p := s.start()
	s.awaitNote("at first")
	s.await("the barrier", func() bool { return s.php(isBarred) == "1" })
	s.php(`delete_transient('doing_cron');` + runWPCron) // as after a flush of the object cache
	s.equal("runs under wp-cron.php", s.timesNoted("ran"), 0)
	s.open("first")
	s.awaitNote("ran")
	p.stop()
	s.php(event("probe", `note('after the stop');`) + runWPCron)
	s.equal("runs under wp-cron.php after the stop", s.timesNoted("after the stop"), 1)
}

func TestWordPressCronBarrierThatARequestWritesBackGoesAtTheStop(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	p := s.start()
	s.await("the barrier", func() bool { return s.php(isBarred) == "1" })
	end := s.request(`note('loaded'); while ($GLOBALS['wpdb']->get_var("SELECT 1 FROM wp_options WHERE option_name LIKE '%doing_cron'")) { usleep(5000); }
		wp_schedule_single_event(time() + 3600, 'probe');`)
	s.awaitNote("loaded")
	p.stop()
	end()
	s.equal("times without events", s.php(`echo count(array_keys(_get_cron_array(), [], true));`), 0)
}

func TestWordPressCronFreshLockOfTheOwnRunnerIsRespected(t *testing.T) {
	onEachKindOfSite(t, func(s *liveSite) {
		lock := s.php(takeLockAsWordPress + event("probe", `note('ran');`) + `echo get_transient('doing_cron');`)
		p := s.start("--log-level=debug")
		p.awaitLog("the site's own runner has WP-Cron's lock")
		s.equal("the lock", s.php(`echo get_transient('doing_cron');`), lock)
		s.equal("runs", s.timesNoted("ran"), 0)
		s.php(`delete_transient('doing_cron');`)
		s.awaitNote("ran")
	})
}

// runNow is PHP that does what the button of that name does in a plugin that manages events. Its ksort() moves the barrier.
const runNow = `delete_transient('doing_cron'); $all = _get_cron_array();
	$all[1]['probe_0'][md5(serialize($args = ["gate('clicked');"]))] = ['schedule' => false, 'args' => $args];
	ksort($all); _set_cron_array($all);` + takeLockAsWordPress + runWPCron

func TestWordPressCronRunNowRunsNothingTwice(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.php(first + event("probe", `note('ran');`))
	s.start("--max-workers=4")
	s.awaitNote("at first")
	end := s.request(`gate('request');` + runNow)
	s.awaitNote("at request")
	s.open("first")
	s.awaitNote("ran")
	s.open("request")
	// wp-cron.php has the event that has just run behind the one that was clicked, unless the pool has mended the option before it loaded.
	s.awaitNote("at clicked")
	s.await("the option to be mended", func() bool { return s.scheduled("probe") == "0" })
	s.open("clicked")
	end()
	s.awaitEventsDone()
	s.equal("runs of each", []int{s.timesNoted("at clicked"), s.timesNoted("ran")}, "[1 1]")
}

func TestWordPressCronUpdateHooksRunOneAtATimeInOrder(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.shortenCronLock()
	s.plugin("updates", `foreach (['wp_version_check', 'wp_update_plugins', 'wp_update_themes'] as $hook) {
		add_action($hook, fn () => Hooked\gate($hook), 1);
	}`)
	s.start("--max-workers=6", "--parallel=wp_*=4")
	s.php(`$now = time(); foreach (['wp_version_check', 'wp_update_plugins', 'wp_update_themes'] as $hook) { wp_schedule_single_event($now, $hook, [1]); }`)
	s.awaitNote("at wp_version_check")
	s.awaitEventsDone()
	for _, hook := range []string{"wp_update_themes", "wp_update_plugins", "wp_version_check"} {
		s.open(hook)
	}
	s.awaitNote("past wp_update_themes")
	s.equal("order", slices.DeleteFunc(s.notes(), func(note string) bool { return !strings.Contains(note, "wp_") }),
		"[at wp_version_check past wp_version_check at wp_update_plugins past wp_update_plugins at wp_update_themes past wp_update_themes]")
}

func TestWordPressCronPoolOfNoGivenSizeGrowsBesideALongEvent(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.shortenCronLock()
	s.php(event("probe_0", `gate('backup');`))
	s.start()
	s.awaitNote("at backup")
	s.awaitEventsDone()
}
