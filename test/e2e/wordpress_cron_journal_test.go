//go:build wordpress || host

package e2e

import (
	"testing"
)

// writeBack has a request load, then lets a pool run the job that waits at the gate "first", and whatever event is due behind it. Once
// that has noted "ran", the request runs its code on the copy of the option that it has loaded.
func (s *liveSite) writeBack(code string) {
	s.Helper()
	s.awaitNote("at first")
	end := s.request(`gate('request');` + code)
	s.awaitNote("at request")
	s.open("first")
	s.awaitNote("ran")
	s.open("request")
	end()
}

// first keeps the events of the hook "probe" from starting. All of them have been seen by then, so no later request holds them.
var first = `wp_schedule_single_event(time() - 100, 'probe', ["gate('first');"]);`

const addsLater = `"wp_schedule_single_event(time() + 3600, 'probe_1'); note('ran');"`

func TestWordPressCronRequestThatWritesBackAnOldCopyUndoesNothing(t *testing.T) {
	onEachKindOfSite(t, func(s *liveSite) {
		s.php(first + `wp_schedule_event(time(), 'hourly', 'probe', [` + addsLater + `]);`)
		s.start("--max-workers=4")
		s.writeBack(`wp_schedule_single_event(time() + 3600, 'probe_2');`)
		// No event is due, so nothing but the write-back can have set this off.
		s.await("the job's event to be back", func() bool { return s.scheduled("probe_1") == "1" })
		s.awaitEventsDone()
		s.equal("runs", s.timesNoted("ran"), 1)
		s.equal("the series, and the request's event", s.scheduled("probe")+s.scheduled("probe_2"), "11")
	})
}

func TestWordPressCronRequestWithAnOldCopyKeepsWhatItMeant(t *testing.T) {
	t.Parallel()
	const series = `wp_schedule_event(time(), 'hourly', 'probe', ["note('ran');"]);`
	for name, c := range map[string]struct{ before, request, hook, want string }{
		"it ends a series": {series, `wp_clear_scheduled_hook('probe', ["note('ran');"]);`, "probe", "0"},
		"it moves a series": {
			series, `wp_clear_scheduled_hook('probe', ["note('ran');"]); wp_schedule_event(time() + 7200, 'daily', 'probe', ["note('ran');"]);`, "probe", "1",
		},
		"it stops an event that renews itself": {
			`wp_schedule_single_event(time(), 'probe', [$code = '\Renewing\again();']);`, `wp_clear_scheduled_hook('probe', ['\Renewing\again();']);`, "probe", "0",
		},
		"it adds a series that it has missed": {
			event("probe", `wp_schedule_event(time() + 3000, 'hourly', 'probe_1'); note('ran');`),
			`wp_next_scheduled('probe_1') || wp_schedule_event(time() + 100, 'hourly', 'probe_1');`, "probe_1", "1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLiveSite(newPlainSite(t))
			s.plugin("renewing", `namespace Renewing; function again() { wp_schedule_single_event(time() + 3600, 'probe', ['\Renewing\again();']); \Hooked\note('ran'); }`)
			s.php(first + c.before)
			s.start("--max-workers=4")
			s.writeBack(c.request)
			s.awaitEventsDone()
			s.equal("runs", s.timesNoted("ran"), 1)
			s.equal("events", s.scheduled(c.hook), c.want)
		})
	}
}

func TestWordPressCronEventThatIsMeantAgainRunsAgain(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.start()
	for runs := range 3 {
		s.php(`wp_schedule_single_event(1000, 'probe', ["note('ran');"]);`)
		s.await("another run", func() bool { return s.timesNoted("ran") == runs+1 })
	}
}

func TestWordPressCronJobThatWritesBackAnOldCopyUndoesNothing(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.php(first + `wp_schedule_single_event(time(), 'probe', [` + addsLater + `]);` + event("probe_0",
		`$all = _get_cron_array(); gate('writer'); $all[time() + 3600]['probe_2'][md5(serialize([]))] = ['schedule' => false, 'args' => []];
		note(_set_cron_array($all) ? 'written' : 'refused');`))
	s.start("--max-workers=4")
	s.awaitNote("at writer")
	s.open("first")
	s.awaitNote("ran")
	s.open("writer")
	s.awaitNote("written")
	s.awaitEventsDone()
	s.equal("runs", s.timesNoted("ran"), 1)
	s.equal("each job's event", s.scheduled("probe_1")+s.scheduled("probe_2"), "11")
}

func TestWordPressCronOptionThatIsStartedAfreshStaysSo(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.php(`wp_schedule_single_event(time(), 'probe', [` + addsLater + `]);`)
	s.start()
	s.awaitNote("ran")
	s.plugin("no-more", `add_filter('schedule_event', fn ($event) => str_starts_with($event->hook, 'probe') ? $event : false);`)
	s.php(`delete_option('cron');`)
	s.awaitEventsDone()
	s.equal("events", s.scheduled("probe_1"), 0)
}

func TestWordPressCronJournalLeavesAJobItsInsertID(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `global $wpdb; $wpdb->insert($wpdb->postmeta, ['post_id' => 1]); $id = $wpdb->insert_id;
		wp_schedule_single_event(time() + 3600, 'probe_1'); note($wpdb->insert_id - $id);`))
	s.run("flush")
	s.equal("how far it has moved", s.notes(), "[0]")
}
