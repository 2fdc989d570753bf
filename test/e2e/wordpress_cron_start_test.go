//go:build wordpress || host

package e2e

import "testing"

func TestWordPressCronEventWhoseProcessDiesBeforeItsFirstCallbackRunsOnce(t *testing.T) {
	s := newPlainSite(t)
	s.php(`wp_schedule_event(time() - 60, 'daily', 'probe', ["note('ran');"]);` + event("probe_1", `note('next');`))
	s.plugin("fault", `add_filter('pre_unschedule_event', function ($answer, $time, $hook) {
		$hook === 'probe' && add_filter('query', function ($sql) {
			if ($sql === 'COMMIT' && @mkdir(Hooked\path('struck'))) {
				mysqli_query($GLOBALS['wpdb']->dbh, $sql);
				Hooked\note('struck');
				posix_kill(getmypid(), SIGKILL);
			}
			return $sql;
		});
		return $answer;
	}, 10, 3);`)
	p := s.start("--workers=1")
	s.awaitNote("next")
	s.awaitNote("ran")
	p.stop()
	s.equal("notes", s.sortedNotes(), "next ran struck")
	s.equal("what is left", s.php(`echo implode(' ', array_map(fn ($events) => current($events)['schedule'], array_column(_get_cron_array(), 'probe')));`), "daily")
}
