//go:build wordpress || host

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// This file has retries, pauses and reasons, where actions and events have more to them than other jobs.

// failsTimes is code that notes each run, and fails in the first so many.
func failsTimes(name string, times int) string {
	return fmt.Sprintf(`note('%[1]s'); substr_count(file_get_contents(path('notes')), "%[1]s\n") > %[2]d || throw new \Exception('no stock');`, name, times)
}

func hourlyEvent(hook, code, when string) string {
	return fmt.Sprintf(`wp_schedule_event(%s, 'hourly', '%s', [%s]);`, when, hook, quoted(code))
}

// pendingOf is how many of the hook's jobs wait.
func (s *site) pendingOf(hook string) int {
	return len(strings.Fields(s.listed("--status=pending", "--handler="+hook)))
}

func TestWordPressRetriesOnlyTheHooksThatItIsToldTo(t *testing.T) {
	s := newActionSite(t)
	chat := s.withChat()
	s.php(action("probe_1", failsTimes("action", 2)) + event("probe_2", failsTimes("event", 2)) +
		`as_enqueue_async_action('probe_3', [` + quoted(failsTimes("grouped", 1)) + `], 'Mail');` +
		recurring("probe_4", failsTimes("series", 1)) + hourlyEvent("probe_5", failsTimes("hourly", 1), "time()") +
		action("probe_6", `note('fatal'); is_file(path('died')) || (touch(path('died')) && no_such_function());`) +
		event("probe_7", `note('exit'); is_file(path('killed')) || (touch(path('killed')) && posix_kill(getmypid(), 9));`))
	p := s.start("--retries=probe_1=2,probe_2=2,group:mail=1,probe_4=1,probe_5=1,probe_6=1,probe_7=1,probe_8=1,probe_9=1")
	const mended = "action action action event event event exit exit fatal fatal grouped grouped hourly hourly series series"
	s.awaitNoteCount(len(strings.Fields(mended)))
	s.awaitRows("0", countHookClaims)
	s.equal("runs", s.sortedNotes(), mended)
	s.equal("the action", s.query(actionStates, "probe_1"), "complete 3")
	s.equal("next runs of the two series", []int{s.pendingOf("probe_4"), s.pendingOf("probe_5")}, []int{1, 1})
	s.equal("failed jobs", s.listed("--status=failed"), "")

	s.php(action("probe_8", failsTimes("twice", 9)))
	chat.expect("new failed probe_8")
	s.php(event("probe_9", failsTimes("again", 9)))
	chat.expect("new failed probe_8", "new failed probe_9")
	s.php(action("probe_0", failsTimes("once", 9)))
	chat.expect("new failed probe_8", "new failed probe_9", "new failed probe_0")
	p.stop()
	s.equal("runs of those that fail for good", []int{s.timesNoted("twice"), s.timesNoted("again"), s.timesNoted("once")}, []int{2, 2, 1})
}

// A pool may claim an event that another has just run, and then finds it gone.
func TestWordPressFailedEventKeepsItsArgumentsThoughSeveralPoolsWereAfterIt(t *testing.T) {
	s := newPlainSite(t)
	pools := []*pool{s.start(), s.start(), s.start()}
	for _, p := range pools {
		p.awaitIdle(1)
	}
	const events = 12
	s.php(fmt.Sprintf(`foreach (range(1, %d) as $i) wp_schedule_single_event(time() + 1, 'probe', ["note('ran'); throw new \\Exception('order $i');"]);`, events))
	s.awaitNoteCount(events)
	for _, p := range pools {
		p.stop()
	}
	s.contains(s.run("retry-buried", "--source=cron"), fmt.Sprintf("Queued %d ", events))
}

func TestWordPressRetryWaitsForItsBackoff(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe_1", failsTimes("action", 1)) + event("probe_2", failsTimes("event", 1)))
	s.run("flush", "--retries=probe_*=1", "QUEUETY_RETRY_BACKOFF=linear")
	s.equal("runs", s.sortedNotes(), "action event")
	for hook, source := range map[string]string{"probe_1": "actions", "probe_2": "cron"} {
		s.awaitReason(s.listed("--status=pending", "--handler="+hook), "delayed", "--source="+source)
	}
}

func TestWordPressRunOfASeriesKeepsItsLaterTimes(t *testing.T) {
	s := newActionSite(t)
	const first = "4000000000" // 2096-10-02 07:06:40
	s.php(`as_schedule_recurring_action(` + first + `, 3600, 'probe_1', ['note("action");']);` + hourlyEvent("probe_2", `note("event");`, first))
	s.run("run", s.listed("--handler=probe_1"), "--source=actions")
	s.run("run", s.listed("--handler=probe_2"), "--source=cron")
	s.run("flush")
	s.equal("runs", s.sortedNotes(), "action event")
	for _, hook := range []string{"probe_1", "probe_2"} {
		s.equal("next runs of "+hook, s.pendingOf(hook), 1)
		s.contains(s.run("list", "--status=pending", "--handler="+hook), "2096-10-02 08:06:4") // Action Scheduler counts from a second later
	}
}

func TestWordPressExtraRunsOutlastAPluginThatChecksItsSchedule(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("careful", `add_action('backup', function () { Hooked\note('ran'); is_file(Hooked\path('mended')) || throw new Exception('no space'); });
		add_action('init', function () {
			if (wp_get_schedule('backup') !== 'daily') {
				wp_clear_scheduled_hook('backup');
				wp_schedule_event(4000000000, 'daily', 'backup'); // 2096-10-02 07:06:40
			}
		});`)
	s.php("")
	s.run("run", s.listed("--handler=backup"), "--source=cron")
	s.start("--retries=backup=2")
	s.await("the last failure", func() bool { return s.listed("--handler=backup", "--status=failed") != "" })
	s.equal("runs", s.timesNoted("ran"), 3)
	s.open("mended")
	s.run("retry-buried", "--source=cron")
	s.awaitNoteCount(4)
	s.equal("next runs", s.pendingOf("backup"), 1)
	s.contains(s.run("list", "--handler=backup"), "2096-10-03 07:06:40")
}

func TestWordPressSeriesHasOneRetryAtATimeAndOutlastsItsDeletion(t *testing.T) {
	s := newPlainSite(t)
	const fails = `throw new \Exception('no space');`
	s.php(hourlyEvent("probe", fails, "4000000000") + hourlyEvent("probe", fails, "4000000600")) // 2096-10-02 07:06:40, and ten minutes later
	s.run(append([]string{"run", "--source=cron"}, strings.Fields(s.listed("--handler=probe"))...)...)
	s.run("flush")
	failed := strings.Fields(s.listed("--status=failed"))
	s.equal("failures", len(failed), 2)
	s.run("retry", failed[0], "--source=cron")
	s.refused(1, "its series has a run waiting already", "retry", failed[1], "--source=cron")
	s.run("delete", strings.Fields(s.listed("--status=pending", "--handler=probe"))[0], "--source=cron")
	s.equal("events that wait", s.pendingOf("probe"), 2)
	s.contains(s.run("list", "--status=pending", "--handler=probe"), "2096-10-02 08:06:40", "2096-10-02 08:16:40")
}

func TestWordPressSeriesThatIsRemovedAfterAFailureHasNotStopped(t *testing.T) {
	s := newActionSite(t)
	s.php(recurring("probe_1", `throw new \Exception('no stock');`))
	s.run("flush")
	s.run("delete", s.listed("--status=pending", "--handler=probe_1"), "--source=actions")
	overview := s.openConsole().page("")
	s.contains(overview, "1 action of probe_1 failed for good.")
	s.lacks(overview, "stopped recurring")
}

func TestWordPressNextRunOfASeriesIsTheRetryIfItComesFirst(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("often", `add_filter('cron_schedules', fn ($all) => $all + ['often' => ['interval' => 2, 'display' => 'Often']]);`)
	s.php(`wp_schedule_event(time(), 'often', 'probe', [` + quoted(failsTimes("ran", 2)) + `]);`)
	p := s.start("--retries=probe=1", "QUEUETY_RETRY_BACKOFF=linear")
	s.await("a third run", func() bool { return s.timesNoted("ran") >= 3 })
	p.stop()
	s.equal("events that wait", s.pendingOf("probe"), 1)
	s.equal("those that failed for good", len(strings.Fields(s.listed("--status=failed"))), 1)
}

func TestWordPressPauseOutlastsABrokenMustUsePlugin(t *testing.T) {
	s := newPlainSite(t)
	s.run("pause", "--source=cron")
	s.start("--housekeeping=1s").awaitIdle(1)
	const lock = "SELECT MAX(option_value) FROM wp_options WHERE option_name LIKE 'queuety\\_pool\\_cron\\_lock%'"
	s.await("the barrier, which the keeper raises", func() bool { return s.php(event("probe", "")+`echo count(wp_get_ready_cron_jobs());`) == "0" })
	s.plugin("broken", "no_such_function();")
	s.awaitRows("1", "SELECT COUNT(*) FROM wp_queuety_pool_machines WHERE reading LIKE '%no_such_function%'")
	before := s.query(lock)
	s.await("WP-Cron's lock to be renewed", func() bool { return s.query(lock) > before })
}

func TestWordPressPauseSaysThatNoPoolKeepsIt(t *testing.T) {
	s := newActionSite(t)
	_, warning, _ := s.try("", "pause", "--handler=probe_1")
	s.contains(warning, "no pool is running Action Scheduler's jobs")
	s.php(action("probe_1", ""))
	s.contains(s.awaitReason(s.listed("--handler=probe_1"), "paused", "--source=actions"), "own runner may start it")
}

func TestWordPressPausedHookAndGroupWaitWhileOthersRun(t *testing.T) {
	s := newActionSite(t)
	p := s.start()
	s.awaitRows("1", countMarkers)
	s.run("pause", "--handler=group:Mail", "--handler=probe_1")
	s.php(`as_enqueue_async_action('probe', ['note("grouped");'], 'mail');` + action("probe_1", `note("action");`) + event("probe_1", `note("event");`) +
		action("probe_2", `note("other-action");`) + event("probe_2", `note("other-event");`))
	s.awaitNoteCount(2)
	s.awaitRows("0", countHookClaims)
	s.equal("what the site's own runner takes", s.php(ownRunner), "0")
	s.contains(s.run("status"), "group:mail", "probe_1")
	s.equal("runs", s.sortedNotes(), "other-action other-event")

	// A restart is no gap in which the site's own runners take them.
	p.stop()
	s.equal("what the site's own runner takes", s.php(ownRunner), "0")
	s.equal("the events that WordPress finds due", s.php(`echo count(wp_get_ready_cron_jobs());`), "0")
	s.start()
	s.contains(s.run("resume", "--handler=probe_1"), "Still paused: ")
	s.awaitNoteCount(4)
	s.equal("runs in the group", s.timesNoted("grouped"), 0)
	s.run("resume", "--handler=group:mail")
	s.awaitNote("grouped")
}

func TestWordPressInspectNamesTheLimitAndWhoHoldsIt(t *testing.T) {
	s := newActionSite(t)
	s.php(action("probe_1", `gate('never');`))
	s.start("--workers=2", "--parallel=probe_1=1")
	s.awaitNote("at never")
	holder := s.listed("--status=processing", "--handler=probe_1")
	s.php(action("probe_1", ""))
	s.contains(s.awaitReason(s.listed("--status=pending", "--handler=probe_1"), "line_full", "--source=actions"), "--parallel=probe_1=1", "["+holder+"]")
	s.contains(s.query("SELECT args FROM wp_actionscheduler_actions WHERE hook = 'queuety_pool_is_running'"), "Nothing is stuck.")
}

func TestWordPressInspectNamesTheRequestThatIsStillOpen(t *testing.T) {
	s := newLiveSite(newActionSite(t))
	s.startReady()
	end := s.request(action("probe_1", `note('ran');`) + `gate('open');`)
	s.awaitNote("at open")
	s.contains(s.awaitReason(s.listed("--handler=probe_1"), "request", "--source=actions"), "is still open (database connection ")
	s.open("open")
	end()
	s.awaitNote("ran")
}

func TestWordPressSiteThatDoesNotLoadIsToldOfAndIsTheReason(t *testing.T) {
	s := newPlainSite(t)
	chat := s.withChat()
	c := s.openConsole()
	p := s.start()
	p.awaitIdle(1)
	s.run("pause", "--handler=probe")
	s.php(event("probe", `note('ran');`))
	id := s.listed("--handler=probe")
	s.plugin("broken", "no_such_function('Ms Private');")
	c.ask("POST", "pause", map[string][]string{"source": {"cron"}, "handler": {"probe"}, "action": {"resume"}})
	s.lacks(chat.expect("new site"), "no_such_function")
	c.awaitPage("job?source=cron&id="+id, "no_such_function")
	s.contains(c.page(""), "The site does not load")

	p.stop()
	s.start().awaitLog("no_such_function")
	s.plugin("broken", "")
	s.awaitNote("ran")
	chat.expect("new site", "over site")
}

func TestWordPressConsoleShowsRecurringWorkAndTheLatestFailure(t *testing.T) {
	s := newActionSite(t)
	s.php(recurring("probe_1", `usleep(20000);`) + hourlyEvent("probe_2", `throw new \Exception(str_repeat('x', 30000) . 'its end');`, "time()"))
	for age := 5; age > 0; age-- {
		s.php(fmt.Sprintf(`wp_schedule_single_event(time() - %d, 'probe_3', ['throw new \Exception("order %d");']);`, age, age))
	}
	s.run("flush")
	c := s.openConsole()
	rows := regexp.MustCompile(`(?s)<tr id="series-.*?</tr>`).FindAllString(c.page("recurring?named=probe"), -1)
	s.equal("series", len(rows), 2)
	s.contains(rows[0], "probe_2", ">failed ", "none known", "every 1h", "Run now")
	s.contains(rows[1], "probe_1", "ms", "Run now")
	s.lacks(rows[1], "none known")
	s.contains(c.page(""), "1 event of probe_2 failed for good.")
	s.contains(c.page("job?source=cron&id="+s.listed("--status=failed", "--handler=probe_2")), "its end", "<dt>Recurs", "<dt>Next run")

	latest := regexp.MustCompile(`id=(\d+)[^>]*>See the latest`).FindStringSubmatch(c.page("failures?handler=probe_3"))[1]
	s.contains(s.run("inspect", latest, "--source=cron"), "order 1")
}

func TestWordPressConsoleMarksTheOneSeriesOfAHookThatFails(t *testing.T) {
	s := newActionSite(t)
	const bad, good = `throw new \Exception('no stock');`, `sleep(1);`
	s.php(recurring("probe_1", bad) + recurring("probe_1", good) + hourlyEvent("probe_2", bad, "time() - 1") + hourlyEvent("probe_2", good, "time()"))
	s.run("flush")
	rows := regexp.MustCompile(`(?s)<tr id="series-.*?</tr>`).FindAllString(s.openConsole().page("recurring?named=probe"), -1)
	s.equal("series", len(rows), 4)
	for i, row := range rows {
		s.equal(row, []bool{strings.Contains(row, "no stock"), strings.Contains(row, ">failed ")}, []bool{i < 2, i < 2})
	}
}

func TestWordPressStoppedSeriesIsGroupedByItsErrorAndResumesWithARetry(t *testing.T) {
	needActionScheduler(t)
	s := newActionSite(t)
	s.plugin("strict", `add_filter('action_scheduler_recurring_action_failure_threshold', fn () => 1);`)
	s.php(recurring("probe_1", failsTimes("series", 1)))
	chat := s.withChat()
	s.start()
	s.contains(chat.expect("new failed probe_1", "new stopped_series probe_1"), "probe_1 has stopped recurring")
	s.contains(s.actionLog("probe_1"), "consistently failing")
	c := s.openConsole()
	s.contains(c.page("recurring?named=probe"), ">stopped<")
	page := c.page("failures")
	s.contains(page, "no stock")
	s.lacks(page, "consistently failing")

	s.run("retry-buried", "--source=actions")
	s.awaitRows("complete 2; pending 0", actionStates, "probe_1")
	chat.expect("new failed probe_1", "new stopped_series probe_1", "over stopped_series probe_1", "over failed probe_1")
}
