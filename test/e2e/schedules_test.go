package e2e

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

func (q *queue) schedule(name string, flags ...string) string {
	q.Helper()
	return q.run(append([]string{"schedule", "add", name, "--handler=go", `--payload={"Pad":"` + name + `"}`}, flags...)...)
}

// makeDue moves a schedule's next tick to now.
func (q *queue) makeDue(name string) {
	q.exec("UPDATE {pool_schedules} SET next_at = NOW() WHERE name = ?", name)
}

const (
	countJobsOf = "SELECT COUNT(*) FROM {jobs} WHERE JSON_UNQUOTE(JSON_EXTRACT(payload, '$.Pad')) = ?"
	nextTickOf  = "SELECT next_at FROM {pool_schedules} WHERE name = ?"
)

// awaitCalm waits until no tick is due, and every job has ended.
func (q *queue) awaitCalm() {
	q.Helper()
	q.awaitRows("0", "SELECT COUNT(*) FROM {pool_schedules} WHERE NOT paused AND (next_at <= NOW() OR valid_from > NOW())")
	q.awaitEmpty()
}

type listedSeries struct {
	Name, State string
	LastSuccess string `json:"last_success"`
	NextRun     string `json:"next_run"`
}

func (q *queue) series(name string) listedSeries {
	q.Helper()
	var all []listedSeries
	q.runJSON(&all, "schedule", "list")
	at := slices.IndexFunc(all, func(s listedSeries) bool { return s.Name == name })
	if at < 0 {
		q.Fatalf("%s is not among %v", name, all)
	}
	return all[at]
}

func TestScheduleCommands(t *testing.T) {
	q := newQueue(t)
	const name = "it's {jobs}; é"
	said := strings.Split(q.schedule(name, "--cron= 0  2 * * * ", "--timezone=asia/tokyo"), "\n")
	q.equal("the first line", said[0], "Added the schedule "+name+": 0 2 * * * Asia/Tokyo. Its next runs:")
	q.equal("the runs", strings.Count(strings.Join(said[1:], ""), "02:00:00 JST"), 3)
	q.contains(said[1], "("+q.series(name).NextRun+" UTC)")

	q.schedule("sync", "--every=1h")
	q.exec("UPDATE {pool_schedules} SET next_at = '2036-01-01 00:00:07' WHERE name = 'sync'")
	q.contains(q.run("schedule", "add", "SYNC", "--handler=go", `--payload={"Gate":"go"}`, "--every=60m", "--priority=high", "--queue=mail",
		"--attempts=5", "--group=g", "--limit=2", "--cost=0", "--timeout=900"), "Updated", "00:00:07", "01:00:07", "02:00:07")
	q.lacks(q.schedule("other", "--every=2h")+q.schedule("other", "--every=90m"), "2036")
	q.equal("the ticks after a change of times", q.query("SELECT TIMESTAMPDIFF(MINUTE, valid_from, next_at) FROM {pool_schedules} WHERE name = 'other'"), "180")

	q.run("schedule", "pause", " Other ")
	q.exec("UPDATE {pool_schedules} SET paused_at = NOW() - INTERVAL 2 DAY, next_at = NOW() - INTERVAL 1 DAY WHERE name = 'other'")
	q.contains(q.schedule("other", "--every=90m"), "It is paused")
	q.equal("the state", q.series("other").State, "paused")
	q.makeDue("sync")
	q.run("flush", "--queue=mail")
	q.equal("jobs after a flush", q.tally(), "")
	q.start("--queue=mail")
	q.awaitStart(1, 1) // A completed job's key may be forgotten at any time.
	q.contains(q.run("inspect", "1"), "schedule sync", "timeout_seconds")
	q.open("go")
	q.awaitRows("completed mail 2 5 g 2 0", "SELECT status, queue, priority, max_attempts, concurrency_group, concurrency_limit, cost_units FROM {jobs}")
	q.run("purge", "--older-than=0")
	q.equal("the last success", q.series("sync").LastSuccess, q.query("SELECT completed_at FROM {jobs}"))
	q.run("schedule", "resume", "other")
	q.equal("a tick of the pause", q.query("SELECT paused, next_at > NOW(), job_id FROM {pool_schedules} WHERE name = 'other'"), "0 1 0")

	q.exec("UPDATE {pool_schedules} SET paused = TRUE, paused_at = NOW() - INTERVAL 100 MINUTE, next_at = NOW() - INTERVAL 200 MINUTE WHERE name = 'other'")
	q.schedule("other", "--every=91m")
	q.run("schedule", "resume", "other")
	q.awaitRows("1", countJobsOf, "other") // for the ticks from before the pause
	q.contains(q.schedule("other", "--every=91m"), "has not ended")

	q.schedule("🔥", "--every=1h")
	_, warning, _ := q.try("", "schedule", "add", "🌙", "--handler=go", "--every=1h", "--queue=mial")
	q.contains(warning, "no running pool serves the schedule's queue")
	q.run("schedule", "remove", name)
	for _, verb := range []string{"remove", "pause", "resume"} {
		q.refused(1, "no schedule has the name", "schedule", verb, name)
	}
	for cause, flags := range map[string][]string{
		`"0 25 * * *"`:       {"--cron=0 25 * * *"},
		`"Mars/Base"`:        {"--cron=@daily", "--timezone=Mars/Base"},
		"either --every or":  {"--cron=@daily", "--every=1m"},
		"no shorter than":    {"--every=1m", "--delay=1m"},
		"a second or more":   {"--every=0"},
		"once, none or all":  {"--every=1m", "--catch-up=some"},
		"not JSON":           {"--every=1m", "--payload={"},
		"a schedule's limit": {"--every=1m", `--payload="` + strings.Repeat("x", 64<<10) + `"`},
	} {
		q.refused(2, cause, append([]string{"schedule", "add", "bad", "--handler=go"}, flags...)...)
	}
	q.equal("what is left", q.query("SELECT name FROM {pool_schedules} ORDER BY name"), "other; sync; 🌙; 🔥")
}

func TestScheduleWaitsForItsLastJobAndABadOneStopsNoOther(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	q.run("schedule", "add", "slow", "--handler=go", "--every=1h", "--payload="+string(do{Gate: "go", Group: "slow", Limit: 1}.JSON()))
	q.schedule("bad", "--cron=@daily")
	q.schedule("marker", "--every=1h")
	q.exec("UPDATE {pool_schedules} SET cron = 'sometimes', next_at = NOW() - INTERVAL 1 SECOND WHERE name = 'bad'")
	q.makeDue("slow")
	q.start("--workers=3")
	q.awaitStart(1, 1)
	q.contains(chat.expect("new missed go"), "The schedule bad cannot add its job")
	q.contains(q.series("bad").State, `"sometimes"`)

	// A job that is buried runs on.
	q.run("bury", "1")
	q.makeDue("slow")
	q.makeDue("marker")
	q.awaitRows("1", countJobsOf, "marker")
	q.equal("the state", q.series("slow").State, "waits for job 1")
	q.contains(q.openConsole().page("recurring"), "schedule slow", "waits for job 1", "every 1h", "cannot add its job")

	q.run("pause", "default")
	q.open("go")
	q.awaitRows("3", "SELECT COUNT(*) FROM {jobs}")
	_, complaint, _ := q.try("", "retry", "1")
	q.contains(complaint, "key")

	// The old job, once retried, is waited for like the schedule's own.
	q.run("delete", "3")
	q.run("retry", "1")
	q.makeDue("slow")
	q.awaitRows("1 1", "SELECT job_id, next_at <= NOW() FROM {pool_schedules} WHERE name = 'slow'")
	q.run("resume", "default")
	q.awaitRows("3", "SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'")
}

func TestScheduleThatIsOverdueIsChangedFailsAndIsPausedInTheConsole(t *testing.T) {
	q := newQueue(t)
	chat := q.withChat()
	q.schedule("other", "--every=1h")
	q.schedule("shaky", "--cron=@daily")
	q.exec("UPDATE {pool_schedules} SET next_at = NOW() - INTERVAL 3 HOUR WHERE name = 'shaky'")
	q.equal("the state", q.series("shaky").State, "overdue")
	q.contains(q.run("doctor"), "a worker can add the jobs of schedules")
	q.contains(q.run("schedule", "add", "shaky", "--handler=go", "--every=10m", "--catch-up=all", "--attempts=1", "--payload="+string(do{Fault: "error"}.JSON())), "now, since a run is due")
	q.start()
	q.awaitCalm()
	q.equal("the jobs, and the state", q.tally()+", "+q.series("shaky").State, "buried 1 1, job 1 has failed")
	chat.expect("new failed go")

	q.exec("UPDATE {jobs} SET failed_at = failed_at - INTERVAL 5 SECOND")
	q.schedule("shaky", "--every=10m")
	q.makeDue("shaky")
	chat.expect("new failed go", "over failed go")
	q.equal("the state after a success", q.series("shaky").State, "on")

	// A schedule's success does not make up for another job of its handler.
	byHand := q.add(job{MaxAttempts: 1}, do{Fault: "panic"})
	q.awaitState(byHand, "buried 1")
	q.exec("UPDATE {jobs} SET failed_at = failed_at - INTERVAL 5 SECOND")
	c := q.openConsole()
	c.awaitPage("", "1 Queuety job of go failed for good")

	q.contains(c.page("recurring"), "Pause the schedule shaky")
	q.contains(c.ask(http.MethodPost, "pause?back=recurring", url.Values{"source": {"queuety"}, "schedule": {"shaky"}, "action": {"pause"}}), "Resume the schedule shaky")
	q.equal("the states", q.series("shaky").State+", "+q.series("other").State, "paused, on")
}

func TestDispatchAtATime(t *testing.T) {
	q := newQueue(t)
	for _, at := range []string{"2036-03-01 14:30", " 2036-03-01t16:30:00+02:00 ", "2036-03-01 09:29:59.2 -0500", "2087994600"} {
		q.run("dispatch", "go", "--at="+at)
	}
	_, complaint, _ := q.try(`{"handler":"go","at":"2036-03-01T14:30Z"}`+"\r\n"+`{"handler":"go","at":2087994600,"unique":"k"}`, "dispatch", "--delay=5")
	q.equal("the times, after "+complaint, q.query("SELECT available_at, COUNT(*) FROM {jobs} GROUP BY 1"), "2036-03-01 14:30:00 6")
	past := q.add(job{At: time.Unix(1e9, 0)}, do{})
	q.equal("a time that has passed", q.query("SELECT available_at = created_at FROM {jobs} WHERE id = ?", past), "1")
	q.refused(2, "not both", "dispatch", "go", "--at=2036-03-01", "--delay=5")
	q.refused(2, "want a time such as", "dispatch", "go", "--at=300")
	q.refused(2, "a hundred years", "dispatch", "go", "--at=9999-01-01")
}
