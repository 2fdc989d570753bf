//go:build wordpress || host

package e2e

import "testing"

// A backup plugin's daily clean-up schedules all its backups afresh. wp-cron.php still runs one that was overdue.
func TestWordPressCronEventThatIsDueRunsThoughAnotherPostponesIt(t *testing.T) {
	t.Parallel()
	const (
		clears    = `wp_clear_scheduled_hook('backup', [7]);`
		postpones = clears + `wp_schedule_event(time() + 3600, 'daily', 'backup', [7]);`
	)
	for name, c := range map[string]struct{ due, cleanUp, runs, left string }{
		"postponed":             {"-60", postpones, "backup 7 clean-up", "daily"},
		"postponed twice":       {"-60", postpones + postpones, "backup 7 clean-up", "daily"},
		"its hook cleared":      {"-60", `wp_unschedule_hook('backup'); wp_schedule_single_event(time() + 60, 'backup', [7]);`, "backup 7 clean-up", "once"},
		"moved to now":          {"-60", clears + `wp_schedule_single_event(time(), 'backup', [7]);`, "backup 7 clean-up", ""},
		"cancelled":             {"-60", clears, "clean-up", ""},
		"postponed, cancelled":  {"-60", postpones + clears, "clean-up", ""},
		"replaced by another":   {"-60", clears + `wp_schedule_single_event(time() + 3600, 'backup', [8]);`, "clean-up", "once"},
		"postponed, but early":  {"+600", postpones, "clean-up", "daily"},
		"postponed, and undone": {"-60", `$GLOBALS['wpdb']->query('BEGIN');` + postpones + `$GLOBALS['wpdb']->query('ROLLBACK');`, "backup 7 clean-up", "daily"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			s.plugin("backup", `add_action('backup', fn ($job) => Hooked\note("backup $job"));`)
			s.php(`wp_schedule_single_event(time() - 120, 'probe', [` + quoted(`note('clean-up');`+c.cleanUp) + `]);
				wp_schedule_event(time() ` + c.due + `, 'daily', 'backup', [7]);`)
			s.run("flush", "--workers=1")
			s.equal("runs", s.sortedNotes(), c.runs)
			s.equal("what is left", s.php(`foreach (_get_cron_array() as $hooks) {
				foreach ($hooks['backup'] ?? [] as $event) { echo $event['schedule'] ?: 'once'; }
			}`), c.left)
		})
	}
}

func TestWordPressCronEventThatHasRunMeanwhileIsNotPutBack(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("backup", `add_action('backup', fn () => Hooked\note('backup'));`)
	s.php(event("probe", `while (!str_contains((string) @file_get_contents(path('notes')), 'backup')) { usleep(5000); }
		wp_clear_scheduled_hook('backup'); wp_schedule_event(time() + 3600, 'daily', 'backup');`) + `wp_schedule_event(time(), 'daily', 'backup');`)
	s.run("flush", "--workers=2")
	s.equal("runs", s.notes(), []string{"backup"})
}

func TestWordPressCronEventIsPutBackOnItsOwnSite(t *testing.T) {
	s := newPlainSite(t)
	s.becomeNetwork()
	s.plugin("backup", `add_action('backup', fn () => Hooked\note('backup of ' . get_current_blog_id()));`)
	const postpones = `wp_clear_scheduled_hook('backup'); wp_schedule_single_event(time() + 3600, 'backup');`
	s.php(`wp_schedule_single_event(time() - 120, 'probe', [` + quoted(postpones+`switch_to_blog(2);`) + `]); wp_schedule_single_event(time() - 60, 'backup');`)
	s.run("flush", "--workers=1", "--url=example.test")
	s.equal("runs", s.notes(), []string{"backup of 1"})
	s.lacks(s.query("SELECT option_value FROM wp_2_options WHERE option_name = 'cron'"), "backup")
}
