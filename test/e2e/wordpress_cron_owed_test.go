//go:build wordpress || host

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

const (
	clearsBackup    = `wp_clear_scheduled_hook('backup', [7]);`
	schedulesBackup = `wp_schedule_event(time() + 3600, 'daily', 'backup', [7]);`
	postponesBackup = clearsBackup + schedulesBackup
	movesNextBackup = `wp_unschedule_event(wp_next_scheduled('backup', [7]), 'backup', [7]);` + schedulesBackup
)

// withBackup adds a daily event that is due that many seconds from now, and before it an event for each clean-up's code.
func (s *site) withBackup(due string, cleanUps ...string) {
	s.plugin("backup", `add_action('backup', fn ($job) => Hooked\note("backup $job"));`)
	code := `$at = time() - 120; wp_schedule_event(time() ` + due + `, 'daily', 'backup', [7]);`
	for _, cleanUp := range cleanUps {
		code += `wp_schedule_single_event(++$at, 'probe', [` + quoted(cleanUp) + `, $at]);`
	}
	s.php(code)
}

// backupsLeft lists their schedules.
func (s *site) backupsLeft() string {
	return strings.TrimSpace(s.php(`foreach (_get_cron_array() as $hooks) {
		foreach ($hooks as $hook => $events) {
			foreach (str_ends_with($hook, 'backup') ? $events : [] as $event) { echo $event['schedule'] ?: 'once', ' '; }
		}
	}`))
}

// A backup plugin's daily clean-up schedules all its backups afresh. wp-cron.php still runs one that was overdue.
func TestWordPressCronEventThatIsDueRunsThoughAnotherPostponesIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cleanUps []string
		left     string
	}{
		"postponed":            {[]string{postponesBackup}, "daily"},
		"moved by two":         {[]string{movesNextBackup, movesNextBackup}, "daily"},
		"moved, then dropped":  {[]string{postponesBackup, `wp_unschedule_event(wp_next_scheduled('backup', [7]), 'backup', [7]);`}, ""},
		"added, then removed":  {[]string{schedulesBackup + `wp_unschedule_event(wp_next_scheduled('backup', [7]), 'backup', [7]);`}, "daily"},
		"by the whole option":  {[]string{`_set_cron_array(array_filter(_get_cron_array(), fn ($hooks) => !isset($hooks['backup'])));` + schedulesBackup}, "daily"},
		"put back at its time": {[]string{`$at = wp_next_scheduled('backup', [7]);` + clearsBackup + `wp_schedule_event($at, 'hourly', 'backup', [7]);`}, "hourly"},
		"swept as an orphan": {[]string{postponesBackup, `foreach (array_merge(...array_values(_get_cron_array())) as $hook => $_) {
			has_action($hook) || wp_unschedule_hook($hook);
		}`}, "daily"},
		"postponed again and again": {[]string{postponesBackup, `wp_schedule_single_event(time() - 30, 'backup', [7]);`, postponesBackup}, "daily"},
		"its later run refused as a duplicate": {[]string{
			`wp_schedule_single_event(time() + 3600, 'backup', [7]);`,
			`wp_unschedule_event(wp_next_scheduled('backup', [7]), 'backup', [7]); wp_schedule_single_event(time() + 3600, 'backup', [7]);`,
		}, "once"},
		"before an exit":       {[]string{postponesBackup + `exit;`}, "daily"},
		"at shutdown":          {[]string{`add_action('shutdown', function () {` + postponesBackup + `}); exit;`}, "daily"},
		"and then rolled back": {[]string{`$GLOBALS['wpdb']->query('BEGIN');` + postponesBackup + `$GLOBALS['wpdb']->query('ROLLBACK');`}, "daily"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			s.withBackup("-60", c.cleanUps...)
			s.run("flush", "--workers=1")
			s.equal("runs", s.notes(), []string{"backup 7"})
			s.equal("what is left", s.backupsLeft(), c.left)
		})
	}
}

func TestWordPressCronEventThatIsCancelledOrWasNotWaitingIsOwedNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ due, cleanUp, left string }{
		"cancelled":                 {"-60", clearsBackup, ""},
		"replaced by another":       {"-60", clearsBackup + `wp_schedule_single_event(time() + 3600, 'backup', [8]);`, "once"},
		"not due yet":               {"+600", postponesBackup, "daily"},
		"scheduled by the same job": {"+7200", `wp_schedule_single_event(time() - 1, 'backup', [7]);` + postponesBackup, "daily"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			s.withBackup(c.due, c.cleanUp+`note('clean-up');`)
			s.run("flush", "--workers=1")
			s.equal("runs", s.notes(), []string{"clean-up"})
			s.equal("what is left", s.backupsLeft(), c.left)
		})
	}
}

func TestWordPressCronEventThatHasRunMeanwhileIsOwedNothing(t *testing.T) {
	s := newPlainSite(t)
	s.shortenCronLock()
	s.withBackup("-60", `while (!str_contains((string) @file_get_contents(path('notes')), 'backup')) { usleep(5000); }`+postponesBackup)
	s.run("flush", "--workers=2")
	s.equal("runs", s.notes(), []string{"backup 7"})
	s.equal("what is left", s.backupsLeft(), "daily")
}

func TestWordPressCronOwedEventIsHiddenFromPluginsAndKeepsItsName(t *testing.T) {
	s := newPlainSite(t)
	s.withBackup("-60", postponesBackup+`note(wp_get_schedule('backup', [7]) . ' ' . (int) (wp_next_scheduled('backup', [7]) > time())); gate('end');`)
	s.plugin("slow", `add_action('backup', fn () => sleep(600));`)
	p := s.start("--workers=1", "--timeouts=backup=1s")
	s.awaitNote("at end")
	s.equal("what a plugin sees", s.notes()[0], "daily 1")
	s.open("end")
	p.awaitLine("event failed", `"handler":"backup"`, "time")
}

func TestWordPressCronEventOfAnotherSiteIsOwedNothing(t *testing.T) {
	s := newPlainSite(t)
	s.becomeNetwork()
	s.withBackup("-60", `switch_to_blog(2);`+postponesBackup)
	s.php(`update_blog_option(2, 'cron', get_option('cron'));`)
	s.run("flush", "--workers=1", "--url=example.test")
	s.equal("runs", s.notes(), []string{"backup 7"})
	s.lacks(s.query("SELECT option_value FROM wp_2_options WHERE option_name = 'cron'"), "queuety_pool_owed")
}

func TestWordPressCronOwedEventIsLeftToWPCronByAPoolThatStops(t *testing.T) {
	s := newPlainSite(t)
	s.withBackup("-60", postponesBackup+`gate('end');`)
	p := s.start("--workers=1")
	s.awaitNote("at end")
	p.Signal(syscall.SIGTERM)
	p.awaitReadiness("503 draining")
	s.open("end")
	p.awaitExit(0)
	s.php(`require ABSPATH . 'wp-cron.php';`)
	s.equal("runs", s.notes(), []string{"at end", "past end", "backup 7"})
	s.equal("what is left", s.backupsLeft(), "daily")
}
