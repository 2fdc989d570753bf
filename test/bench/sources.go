package main

import (
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures how fast actions are worked off, and a pool that has no work from any source.

const (
	ownRunner   = ", own runner"
	idleSources = "idle, all three sources"
)

// actionLoad is one way to work off empty actions.
type actionLoad struct {
	atOnce, pending int
	byOwnRunner     bool
	// isBehindOthers gives the earlier half of the actions another hook, which runs one at a time.
	isBehindOthers bool
}

func (l actionLoad) name() string {
	name := fmt.Sprintf("actions, %d at a time, %dk pending", l.atOnce, l.pending/1000)
	switch {
	case l.byOwnRunner:
		return name + ownRunner
	case l.isBehindOthers:
		return name + ", behind others"
	}
	return name
}

func (l actionLoad) with(pending int) actionLoad {
	l.pending = pending
	return l
}

// The rows that an action costs must not grow from a shortBacklog to a longBacklog.
const shortBacklog, usualBacklog, longBacklog = 20_000, 100_000, 500_000

var (
	oneAtATime   = actionLoad{atOnce: 1}
	inParallel   = actionLoad{atOnce: workers}
	behindOthers = actionLoad{atOnce: workers, isBehindOthers: true}
)

func sourceTrials() (trials []trial) {
	if testbed.ActionSchedulerDir() == "" {
		return nil
	}
	loads := []actionLoad{behindOthers.with(shortBacklog), behindOthers.with(longBacklog)}
	for _, l := range []actionLoad{oneAtATime, inParallel} {
		loads = append(loads, l.with(shortBacklog), l.with(usualBacklog), l.with(longBacklog), actionLoad{atOnce: l.atOnce, pending: usualBacklog, byOwnRunner: true})
	}
	for _, load := range loads {
		trials = append(trials, trial{name: load.name(), run: load.measure, once: load.pending != usualBacklog})
	}
	return append(trials, trial{name: idleSources, run: idleWithAllSources, site: true, once: true})
}

func sourceTargets() (all []target) {
	for _, l := range []actionLoad{oneAtATime, inParallel} {
		usual := l.with(usualBacklog).name()
		all = append(all,
			target{figure: usual, against: usual + ownRunner, least: 3},
			target{figure: l.with(longBacklog).name(), against: l.with(shortBacklog).name(), least: 0.8})
	}
	for _, l := range []actionLoad{oneAtATime, inParallel, behindOthers} {
		all = append(all, target{figure: l.with(longBacklog).name() + rowsRead, against: l.with(shortBacklog).name() + rowsRead, unit: "an action", most: 1.25})
	}
	return append(all, target{figure: idleSources + ": statements", unit: "/s", most: 30})
}

// actionSite is a site with Action Scheduler and no action.
func (b *bench) actionSite() *queue {
	q := b.queues["actions"]
	if q == nil {
		q = b.plainSite("actions", b.server)
		q.addHookSources()
	}
	q.exec("TRUNCATE wp_actionscheduler_actions; TRUNCATE wp_actionscheduler_logs; TRUNCATE wp_actionscheduler_claims")
	q.exec("TRUNCATE {pool_hook_claims}; DELETE FROM wp_options WHERE option_name = '_transient_doing_cron'")
	return q
}

// addHookSources leaves the site as it is a while after it was installed, when its first events have run.
func (q *queue) addHookSources() {
	must(q.site.AddHooks())
	if testbed.ActionSchedulerDir() != "" {
		must(q.site.AddActionScheduler())
		q.eval(`update_option('action_scheduler_migration_status', 'complete');`)
	}
	must(testbed.Command(q.bench.binaries.Pool(), q.words("flush", "--sources=all")...).Run())
}

func (q *queue) eval(code string) {
	_, err := q.site.Eval(code, q.mark())
	must(err)
}

// ownRunnerLoop is Action Scheduler's runner with no pause between two runs, and with room for that many of them.
const ownRunnerLoop = `add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => %d);
	while (true) { try { ActionScheduler::runner()->run(); } catch (Throwable) { } }`

const rowsRead = ": rows read"

// measure times actions over several lives of a PHP process, once the first have run.
func (l actionLoad) measure(b *bench, name string) {
	const warmUp, span = 100, 15 * time.Second
	q := b.actionSite()
	hook := "'nothing'"
	if l.isBehindOthers {
		hook = fmt.Sprintf("IF(i < %d, 'nothing_else', 'nothing')", l.pending/2)
	}
	due := fmt.Sprintf("UTC_TIMESTAMP() - INTERVAL (%d - i) DIV 400 + 1 SECOND", l.pending)
	must(q.FillTable("wp_actionscheduler_actions", l.pending, "hook, status, scheduled_date_gmt, scheduled_date_local, args, schedule",
		hook+", 'pending', "+due+", "+due+", '[]', ?", `O:28:"ActionScheduler_NullSchedule":0:{}`))
	q.exec("ANALYZE TABLE wp_actionscheduler_actions")
	b.awaitQuietServer()
	defer q.stop()
	l.start(q)

	// An action leaves two log rows, and their highest id costs nothing to read.
	done := func() float64 { return q.number("SELECT COALESCE(MAX(log_id), 0) / 2 FROM wp_actionscheduler_logs") }
	await("the first actions", func() bool { return done() >= warmUp })
	before, rowsBefore := done(), q.rowsRead()
	time.Sleep(span)
	actions := done() - before
	b.note(name, actions/span.Seconds())
	b.note(name+rowsRead, (q.rowsRead()-rowsBefore)/actions)
}

// rowsRead is those that the server has read so far, for anyone.
func (q *queue) rowsRead() (rows float64) {
	for _, way := range []string{"first", "key", "last", "next", "prev", "rnd", "rnd_next"} {
		rows += q.status("Handler_read_" + way)
	}
	return rows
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
