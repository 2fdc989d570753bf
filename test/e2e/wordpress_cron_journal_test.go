//go:build wordpress || host

package e2e

import (
	"fmt"
	"strings"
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

// A write renews the stamps of only the first events of a hook, which the request removes.
func TestWordPressCronOldCopyOfALargeOptionUndoesNothing(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.php(`foreach (range(1, 120) as $i) { wp_schedule_single_event(time() + 3600 + $i, 'probe_9', [$i]); }` +
		first + `wp_schedule_event(time(), 'hourly', 'probe', [` + addsLater + `]);`)
	s.start("--max-workers=4")
	s.writeBack(`foreach (range(1, 70) as $i) { wp_clear_scheduled_hook('probe_9', [$i]); }`)
	s.await("the job's event to be back", func() bool { return s.scheduled("probe_1") == "1" })
	s.awaitEventsDone()
	s.equal("runs", s.timesNoted("ran"), 1)
	s.equal("the series, and what the request has left", s.scheduled("probe")+" "+s.scheduled("probe_9"), "1 50")
}

func TestWordPressCronJobThatChangesAnObjectInAnEventChangesNoStoredOne(t *testing.T) {
	s := newPlainSite(t)
	const argument = `array_values(array_column(_get_cron_array(), 'probe_9')[0])[0]['args'][0]`
	s.php(`wp_schedule_single_event(time() + 3600, 'probe_9', [(object) ['name' => 'stored']]);` + event("probe",
		`$object = `+argument+`; $object->name = 'changed'; wp_schedule_single_event(time() + 3600, 'probe_1'); note(`+argument+`->name);`))
	s.run("flush")
	s.equal("what the job reads, and what is stored", s.notes()[0]+" "+s.php(`echo `+argument+`->name;`), "stored stored")
}

func TestWordPressCronRequestWithAnOldCopyKeepsWhatItMeant(t *testing.T) {
	// Each case has hooks of its own, and one request does what all of them say. What is left is each event's schedule, and the runs.
	cases := []struct{ name, before, request, want string }{
		{"it ends a series", `wp_schedule_event(T, 'hourly', H)`, `wp_clear_scheduled_hook(H)`, "1:"},
		{"it moves a series", `wp_schedule_event(T, 'hourly', H)`, `wp_clear_scheduled_hook(H); wp_schedule_event(T + 7200, 'daily', H)`, "1: daily"},
		{"it adds a second series", `wp_schedule_event(T, 'hourly', H)`, `wp_schedule_event(T + 7200, 'daily', H)`, "1: hourly daily"},
		{"it gives a series another schedule", `wp_schedule_event(T, 'hourly', H)`, `wp_schedule_event(T, 'daily', H)`, "2: daily"},
		{"it replaces a series by an event", `wp_schedule_event(T, 'hourly', H)`, `wp_clear_scheduled_hook(H); wp_schedule_single_event(T, H)`, "2:"},
		{"it replaces an event by a series", `wp_schedule_single_event(T, H)`, `wp_clear_scheduled_hook(H); wp_schedule_event(T, 'daily', H)`, "2: daily"},
		{"it stores an event anew", `wp_schedule_single_event(T, H)`, `wp_clear_scheduled_hook(H); wp_schedule_single_event(T, H)`, "2:"},
		{"it stops an event that renews itself", `wp_schedule_single_event(T, H, ['renews'])`, `wp_clear_scheduled_hook(H, ['renews'])`, "1:"},
		{"it stops a chain", `wp_schedule_single_event(T, H, ['goes on'])`, `wp_unschedule_hook(H)`, "1:"},
		{"it begins a chain again", `wp_schedule_single_event(T, H, ['goes on'])`, `wp_unschedule_hook(H); wp_schedule_single_event(T + 900, H)`, "1: single"},
		{"it leaves a chain alone", `wp_schedule_single_event(T, H, ['goes on'])`, ``, "1: single"},
		{"it adds a series that it has missed", `wp_schedule_single_event(T, H, ['begins'])`, `wp_next_scheduled(H) || wp_schedule_event(T + 900, 'daily', H)`, "1: daily"},
	}
	s := newLiveSite(newPlainSite(t))
	// The cases' events are due once "first" has run. The request has loaded by then, and the pool has long seen them.
	s.plugin("cases", `define('T', `+s.php(`echo time() - 50;`)+`);
		foreach (range(0, 20) as $i) {
			add_action("case$i", function ($then = '') use ($i) {
				match ($then) {
					'renews' => wp_schedule_single_event(time() + 3600, "case$i", ['renews']),
					'goes on' => wp_schedule_single_event(time() + 3600, "case$i", ['further']),
					'begins' => wp_schedule_event(time() + 3600, 'hourly', "case$i"),
					default => null,
				};
				Hooked\note("case$i");
			});
		}`)
	before, request := first, ""
	for i, c := range cases {
		hook := strings.NewReplacer("H", fmt.Sprintf("'case%d'", i))
		before, request = before+hook.Replace(c.before)+";", request+hook.Replace(c.request)+";"
	}
	s.php(before + `wp_schedule_single_event(T + 1, 'probe', ["note('ran');"]);`)
	s.start("--workers=1")
	s.writeBack(request)
	s.awaitEventsDone()
	for i, c := range cases {
		hook := fmt.Sprint("case", i)
		left := s.php(`foreach (_get_cron_array() as $hooks) { foreach ($hooks['` + hook + `'] ?? [] as $event) { echo ' ', $event['schedule'] ?: 'single'; } }`)
		s.equal(c.name, strings.TrimSpace(fmt.Sprint(s.timesNoted(hook), ": ", left)), c.want)
	}
}

func TestWordPressCronTwoRequestsWithOldCopiesDoubleNoSeries(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	const begins = `wp_next_scheduled('probe_1') || wp_schedule_event(%d, 'hourly', 'probe_1');`
	s.php(first + `wp_schedule_event(time() - 50, 'hourly', 'probe_2');` + event("probe", `note('ran');`))
	s.start("--workers=1")
	s.awaitNote("at first")
	end := s.request(`gate('second');` + fmt.Sprintf(begins, 2000))
	s.awaitNote("at second")
	s.awaitRows("1", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND time > 4 AND user <> 'root' AND "+
		"IS_USED_LOCK(CONCAT('queuety-pool connection ', id)) IS NULL") // so that no job waits for it
	s.writeBack(fmt.Sprintf(begins, 1000) + `wp_clear_scheduled_hook('probe_2'); wp_schedule_event(1000, 'daily', 'probe_2');`)
	s.await("the first request's series to run", func() bool {
		return s.php(`echo (int) (min(wp_next_scheduled('probe_1'), wp_next_scheduled('probe_2')) > time());`) == "1"
	})
	s.open("second")
	end()
	s.awaitEventsDone()
	s.equal("the series that both began, and the one that the first replaced", s.scheduled("probe_1")+s.scheduled("probe_2"), "11")
}

// Requests that overlap write back copies in any order, among them one that the pool has mended.
func TestWordPressCronMendedCopyBringsBackNoEventThatHasRunSince(t *testing.T) {
	s := newPlainSite(t)
	const option = "SELECT HEX(option_value) FROM wp_options WHERE option_name = 'cron'"
	writeBack := func(old string) {
		s.exec("UPDATE wp_options SET option_value = UNHEX(?) WHERE option_name = 'cron'", old)
	}
	s.php(`wp_schedule_single_event(time() + 3600, 'probe_9');` + event("probe", ""))
	s.run("flush")
	s.run("pause", "--handler=probe_1")
	s.php(event("probe_1", `note('ran');`) + event("probe_2", ""))
	ofRequest := s.query(option)
	s.run("flush")
	ofPool := s.query(option)

	writeBack(ofRequest)
	p := s.start()
	s.awaitRows("0", "SELECT INSTR(option_value, 'probe_2') FROM wp_options WHERE option_name = 'cron'")
	p.stop()
	mended := s.query(option)

	writeBack(ofPool)
	s.run("resume", "--handler=probe_1")
	s.run("flush")
	s.equal("runs", s.timesNoted("ran"), 1)
	writeBack(mended)
	s.run("flush")
	s.equal("runs after the write-back", s.timesNoted("ran"), 1)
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
	s.shortenCronLock()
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
