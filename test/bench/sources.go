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
	// eagerRelease is the last that started a job without waiting for its request or for a fresh process.
	eagerRelease = "1b96593"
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
	if testbed.ActionSchedulerDir() == "" {
		return nil
	}
	var trials []trial
	for _, atOnce := range []int{1, workers} {
		for _, load := range []actionLoad{{atOnce, 1000, false}, {atOnce, 100_000, false}, {atOnce, 100_000, true}} {
			trials = append(trials, trial{name: load.name(), run: func(b *bench, name string) { b.note(name, load.rate(b.actionSite(b.binaries))) }})
		}
		trials = append(trials, trial{name: backlogFigure(atOnce), run: actionLoad{atOnce, 100_000, false}.compareWithRelease})
	}
	return append(trials, trial{name: idleSources, run: idleWithAllSources, site: true, once: true})
}

func backlogFigure(atOnce int) string { return fmt.Sprintf("backlog of actions, %d at a time", atOnce) }

func sourceTargets() (all []target) {
	for _, c := range []struct{ atOnce, overOwn int }{{1, 3}, {workers, 4}} {
		many := actionLoad{c.atOnce, 100_000, false}.name()
		all = append(all,
			target{figure: many, against: many + ownRunner, least: float64(c.overOwn)},
			target{figure: many, against: actionLoad{c.atOnce, 1000, false}.name(), least: 0.8},
			target{figure: backlogFigure(c.atOnce), against: backlogFigure(c.atOnce) + ", " + eagerRelease, least: 0.9})
	}
	return append(all, target{figure: idleSources + ": statements", unit: "/s", most: 30})
}

// actionSite is a site with Action Scheduler and no action. Each build has its own, since their tables differ.
func (b *bench) actionSite(binaries testbed.Binaries) *queue {
	name := "actions of " + string(binaries)
	q := b.queues[name]
	if q == nil {
		q = b.plainSite(name, b.server, binaries)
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
	must(testbed.Command(q.binaries.Pool(), q.words("flush", "--sources=all")...).Run())
}

func (q *queue) eval(code string) {
	_, err := q.site.Eval(code, q.mark())
	must(err)
}

// ownRunnerLoop is Action Scheduler's runner with no pause between two runs, and with room for that many of them.
const ownRunnerLoop = `add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => %d);
	while (true) { try { ActionScheduler::runner()->run(); } catch (Throwable) { } }`

// olderBinaries builds eagerRelease when a trial first needs it.
func (b *bench) olderBinaries() testbed.Binaries {
	if b.older == "" {
		release, err := testbed.BuildRelease(b.dir, eagerRelease)
		must(err)
		b.older = release.Binaries
	}
	return b.older
}

// compareWithRelease lets the two builds take turns, each going first once.
func (l actionLoad) compareWithRelease(b *bench, name string) {
	own := func() { b.note(name, l.rate(b.actionSite(b.binaries))) }
	old := func() { b.note(name+", "+eagerRelease, l.rate(b.actionSite(b.olderBinaries()))) }
	for _, turn := range []func(){own, old, old, own} {
		turn()
	}
}

// rate times actions around the moment at which the load's number is pending. A long backlog is timed over several lives of a PHP process.
func (l actionLoad) rate(q *queue) float64 {
	const warmUp, longest = 100, 15 * time.Second
	timed := min(l.pending, 10_000)
	q.exec(fmt.Sprintf(`INSERT INTO wp_actionscheduler_actions (hook, status, scheduled_date_gmt, scheduled_date_local, args, schedule)
		WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399)
		SELECT 'nothing', 'pending', due, due, '[]', CONCAT('O:28:"ActionScheduler_NullSchedule":0:', CHAR(123, 125))
		FROM (SELECT UTC_TIMESTAMP() - INTERVAL 1000 - a.i SECOND AS due FROM n a, n b WHERE a.i * 400 + b.i < %d) dated ORDER BY due`, l.pending+warmUp+timed/2))
	q.exec("ANALYZE TABLE wp_actionscheduler_actions")
	q.bench.awaitQuietServer()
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
	for after < before+float64(timed) && time.Since(began) < longest {
		after = count()
	}
	return (after - before) / time.Since(began).Seconds()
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
