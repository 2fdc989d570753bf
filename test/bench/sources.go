package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures Action Scheduler and WP-Cron, under the pool and under their own runners.

const (
	actionWait  = "action, enqueue to start"
	eventWait   = "event, due to start"
	ownRunner   = ", own runner"
	idleSources = "idle, all three sources"
)

// actionLoad is one way to work off empty actions.
type actionLoad struct {
	atOnce, pending int
	byOwnRunner     bool
}

func (l actionLoad) name() string {
	name := fmt.Sprintf("actions, %d at a time, %dk pending", l.atOnce, l.pending/1000)
	if l.byOwnRunner {
		return name + ownRunner
	}
	return name
}

func sourceTrials() []trial {
	trials := []trial{
		{name: eventWait, run: timeWaits(scheduleEvents, startHookPool), once: true},
		{name: eventWait + ownRunner, run: timeWaits(scheduleEvents, visitEachSecond), once: true},
	}
	if testbed.ActionSchedulerDir() == "" {
		return trials
	}
	for _, atOnce := range []int{1, workers} {
		for _, load := range []actionLoad{{atOnce, 1000, false}, {atOnce, 100_000, false}, {atOnce, 100_000, true}} {
			trials = append(trials, trial{name: load.name(), run: load.measure})
		}
	}
	return append(trials,
		trial{name: actionWait, run: timeWaits(enqueueActions, startHookPool), once: true},
		trial{name: actionWait + ownRunner, run: timeWaits(enqueueActions, visitEachSecond), once: true},
		trial{name: idleSources, run: idleWithAllSources, site: true, once: true})
}

func sourceTargets() []target {
	all := []target{
		{figure: actionWait + ", p50", unit: "ms", most: 150},
		{figure: actionWait + ", p99", unit: "ms"},
		{figure: actionWait + ownRunner + ", p50", unit: "ms"},
		{figure: eventWait + ", p50", unit: "ms"},
		{figure: eventWait + ", p99", unit: "ms", most: 250},
		{figure: eventWait + ownRunner + ", p99", unit: "ms"},
	}
	for _, c := range []struct{ atOnce, overOwn int }{{1, 3}, {workers, 4}} {
		many := actionLoad{c.atOnce, 100_000, false}.name()
		all = append(all,
			target{figure: many, against: many + ownRunner, least: float64(c.overOwn)},
			target{figure: many, against: actionLoad{c.atOnce, 1000, false}.name(), least: 0.8})
	}
	return append(all, target{figure: idleSources + ": statements", unit: "/s", most: 30})
}

// hookSite is a site without Queuety, with Action Scheduler if there is one, and with no action and no note.
func (b *bench) hookSite() *queue {
	q, fresh := b.queue("hooks", false)
	if fresh {
		var err error
		q.site, err = testbed.NewPlainSite(q.dir, q.Database)
		must(err)
		q.addHookSources()
	}
	if testbed.ActionSchedulerDir() != "" {
		q.exec("TRUNCATE wp_actionscheduler_actions; TRUNCATE wp_actionscheduler_logs; TRUNCATE wp_actionscheduler_claims")
	}
	q.exec("DROP TABLE IF EXISTS wp_queuety_pool_hook_claims; DELETE FROM wp_options WHERE option_name = '_transient_doing_cron'")
	_ = os.Remove(filepath.Join(q.dir, "notes"))
	return q
}

// addHookSources leaves the site as it is a while after it was installed, when its first events have run.
func (q *queue) addHookSources() {
	must(q.site.AddHooks())
	if testbed.ActionSchedulerDir() != "" {
		must(q.site.AddActionScheduler())
		q.eval(`update_option('action_scheduler_migration_status', 'complete');`)
	}
	must(testbed.Command(q.binaries.Pool(), q.words("flush", "--sources=all")...).Run())
}

func (q *queue) eval(code string) {
	_, err := q.site.Eval(code, q.mark())
	must(err)
}

// waitsTimed is how many jobs a trial of waits makes, in about a minute: the time between two runs of Action Scheduler's own.
const waitsTimed = 120

var (
	enqueueActions = fmt.Sprintf(`for ($i = 0; $i < %d; $i++) {
		usleep(random_int(100000, 900000));
		as_enqueue_async_action('probe', [sprintf('note(microtime(true) - %%F);', microtime(true))]);
	}`, waitsTimed)
	scheduleEvents = fmt.Sprintf(`for ($i = 0, $first = time() + 5; $i < %d; $i++) {
		$due = $first + intdiv($i, 2);
		wp_schedule_single_event($due, 'probe_' . $i %% 2, ["note(microtime(true) - $due);"]);
	}`, waitsTimed)
)

func startHookPool(q *queue) { q.startPool(2, "--sources=all", "--min-workers=2", "--max-workers=6") }

// visitEachSecond is the best that a site can do without the pool.
func visitEachSecond(q *queue) {
	cmd := testbed.Command("sh", slices.Concat([]string{"-c", "while sleep 1; do php wp-cron.php & done", q.mark()}, q.site.Variables)...)
	cmd.Dir = q.dir
	visitor, err := testbed.Start(cmd)
	must(err)
	q.running = append(q.running, visitor)
}

func timeWaits(makeJobs string, startRunner func(*queue)) func(*bench, string) {
	return func(b *bench, name string) {
		q := b.hookSite()
		b.awaitQuietServer()
		startRunner(q)
		defer q.stop()
		q.eval(makeJobs)
		waits := sortedMilliseconds(q.awaitNotes(waitsTimed))
		b.note(name+", p50", waits[len(waits)/2])
		b.note(name+", p99", waits[len(waits)*99/100])
	}
}

// ownRunnerLoop is Action Scheduler's runner with no pause between two runs, and with room for that many of them.
const ownRunnerLoop = `add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => %d);
	while (true) { try { ActionScheduler::runner()->run(); } catch (Throwable) { } }`

// measure times up to a thousand actions, around the moment at which the load's number is pending.
func (l actionLoad) measure(b *bench, name string) {
	const warmUp, timed, longest = 100, 1000, 10 * time.Second
	q := b.hookSite()
	q.exec(fmt.Sprintf(`INSERT INTO wp_actionscheduler_actions (hook, status, scheduled_date_gmt, scheduled_date_local, args, schedule)
		WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399)
		SELECT 'nothing', 'pending', due, due, '[]', CONCAT('O:28:"ActionScheduler_NullSchedule":0:', CHAR(123, 125))
		FROM (SELECT UTC_TIMESTAMP() - INTERVAL 1000 - a.i SECOND AS due FROM n a, n b WHERE a.i * 400 + b.i < %d) dated ORDER BY due`, l.pending+warmUp+timed/2))
	q.exec("ANALYZE TABLE wp_actionscheduler_actions")
	b.awaitQuietServer()
	defer q.stop()
	l.start(q)

	count := func() float64 {
		time.Sleep(50 * time.Millisecond)
		return q.number("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE status = 'complete'")
	}
	var before, after float64
	await("the first actions", func() bool {
		before = count()
		return before >= warmUp
	})
	began := time.Now()
	for after < before+timed && time.Since(began) < longest {
		after = count()
	}
	b.note(name, (after-before)/time.Since(began).Seconds())
}

func (l actionLoad) start(q *queue) {
	switch {
	case !l.byOwnRunner && l.atOnce == 1:
		q.startPool(workers, "--sources=actions")
	case !l.byOwnRunner:
		q.startPool(workers, "--sources=actions", fmt.Sprint("--parallel=nothing=", l.atOnce))
	default:
		for range l.atOnce {
			runner, err := testbed.Start(q.site.Command(fmt.Sprintf(ownRunnerLoop, l.atOnce), q.mark()))
			must(err)
			q.running = append(q.running, runner)
		}
	}
}

// idleWithAllSources spans all the pool's periodic work, and Action Scheduler's event of every minute.
func idleWithAllSources(b *bench, name string) {
	const span = 2 * time.Minute
	q, _ := b.queue(name, true)
	q.addHookSources()
	q.startPool(2, "--sources=all", "--min-workers=2", "--max-workers=6")
	defer q.stop()
	time.Sleep(6 * time.Second)
	statements := q.status("Questions")
	time.Sleep(span)
	b.note(name+": statements", (q.status("Questions")-statements)/span.Seconds())
}
