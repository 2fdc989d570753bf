//go:build wordpress || host

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWordPressCronEventsOfARequestRunOnceAndAfterIt(t *testing.T) {
	onEachKindOfSite(t, func(s *liveSite) {
		p := s.startReady()
		end := s.request(`foreach (range(0, 9) as $i) {
				wp_schedule_single_event(time(), 'probe', ["note('$i read ' . get_option('saved'));"]);
				if ($i === 0) {` + pausesAndSaves + `}
			}`)
		s.awaitHold(p)
		s.open("saving")
		end()
		s.awaitEventsDone()
		ran := slices.DeleteFunc(s.notes(), func(note string) bool { return !strings.Contains(note, " read") })
		s.equal("runs", ran, "[0 read all 1 read all 2 read all 3 read all 4 read all 5 read all 6 read all 7 read all 8 read all 9 read all]")
	})
}

func TestWordPressCronEventRunsInAProcessThatBootedAfterItsRequest(t *testing.T) {
	onEachKindOfSite(t, func(s *liveSite) {
		s.plugin("reader", `define('READ_AT_BOOT', get_option('setting', 'none'));`)
		// A worker that knows the hook to be quick would share a process between its jobs.
		s.start("--workers=1").awaitLog("worker ready")
		for i := range 4 {
			s.php(event("probe", fmt.Sprintf(`note('%d read ' . READ_AT_BOOT);`, i)) + fmt.Sprintf(`update_option('setting', %d);`, i))
			s.awaitNoteCount(i + 1)
		}
		s.equal("what each boot had read", s.notes(), "[0 read 0 1 read 1 2 read 2 3 read 3]")
	})
}

func TestWordPressCronEventOfAJobWaitsForThatJobAlone(t *testing.T) {
	onEachKindOfSite(t, func(s *liveSite) {
		s.shortenCronLock()
		s.start("--max-workers=4")
		// The job stays at work on its connection, as a backup does.
		s.php(event("probe_0", event("probe", `note('stored by the job');`)+
			`note('at job'); while (!is_file(path('job'))) { $GLOBALS['wpdb']->query('DO SLEEP(0.01)'); } note('past job');`))
		s.awaitNote("at job")
		s.awaitEventsDone()
		s.equal("runs while its job goes on", s.timesNoted("stored by the job"), 0)
		s.open("job")
		s.awaitNote("stored by the job")
	})
}

func TestWordPressCronChainOfEventsSharesProcesses(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("chain", `add_action('link', function ($left) {
		Hooked\note(getmypid());
		$left > 1 && wp_schedule_single_event(time(), 'link', [$left - 1]);
	});`)
	s.php(`wp_schedule_single_event(time(), 'link', [40]);`)
	s.run("flush")
	processes := slices.Compact(s.notes())
	s.equal("links", len(s.notes()), 40)
	s.equal(fmt.Sprint("whether its ", len(processes), " processes have each run several"), len(processes) <= 20, true)
}

func TestWordPressCronEventThatWasSetAheadWaitsForNoLaterRequest(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	p := s.start("--max-workers=4")
	s.php(`wp_schedule_single_event(time() + 6, 'probe_0', ["note('ahead');"]);`)
	s.awaitEventsDone()
	s.request(`while (!is_file(path('request'))) { $GLOBALS['wpdb']->query('DO SLEEP(0.01)'); }`)
	s.awaitNote("ahead")
	s.lacks(p.log(), "wait a minute")
}

func TestWordPressCronDoctorSaysWhetherRequestsAreSeen(t *testing.T) {
	s := newPlainSite(t)
	s.contains(s.finding("requests"), "ok", "has ended")
	s.contains(s.finding("requests", "SITE_DB_HOST=p:"+s.db.Server.Address), "warn", "persistent", "wait for 3s")
	otherAccount := s.otherAccount()
	s.contains(s.finding("requests", otherAccount), "warn", "another account", "companion install")
	s.contains(s.finding("companion"), "not installed")
	s.run("companion", "install")
	s.contains(s.finding("requests", otherAccount), "ok", "as long as the companion says")
	const plugin = "wp-content/mu-plugins/queuety-pool-companion.php"
	s.write(plugin, s.read(plugin)+"\n")
	s.contains(s.finding("companion"), "warn", "another version")
}

// otherAccount is the flag that has a pool connect as someone who cannot see the site's connections.
func (s *site) otherAccount() string {
	s.exec(fmt.Sprintf("CREATE USER '%[1]s'@'%%' IDENTIFIED BY '%[2]s'; GRANT ALL ON `%[1]s`.* TO '%[1]s'@'%%'", s.db.Name, testbed.Password))
	return fmt.Sprintf("--dsn=%[1]s:%s@tcp(%s)/%[1]s", s.db.Name, testbed.Password, s.db.Server.Address)
}

func TestWordPressCronEventWaitsAFewSecondsWhereRequestsAreNotSeen(t *testing.T) {
	s := newPlainSite(t)
	s.start(s.otherAccount()).awaitLine("cannot see a request end", "another account")
	s.php(`wp_schedule_single_event(time(), 'probe', ['note(microtime(true) - ' . microtime(true) . ' >= 3 ? "held" : "early");']);`)
	s.awaitNoteCount(1)
	s.equal("notes", s.notes(), "[held]")
}

func TestWordPressCronIdlePoolKeepsItsLockWithoutBooting(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.plugin("boots", `getenv('QUEUETY_SOURCES') && file_put_contents(getenv('LEDGER_DIR') . '/boots', '.', FILE_APPEND);`)
	s.start("--log-level=debug").awaitLog("the site's files are watched")
	s.await("the barrier", func() bool { return s.php(isBarred) == "1" })
	s.awaitEventsDone() // all the boots of a start are over
	before := len(s.read("boots"))
	s.awaitCronLockRenewal("wp_options")
	s.awaitCronLockRenewal("wp_options")
	boots := len(s.read("boots")) - before
	s.equal(fmt.Sprint("whether ", boots, " boots are at most the one of each minute"), boots <= 1, true)
}
