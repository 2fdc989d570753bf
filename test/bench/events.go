package main

import (
	"fmt"
	"time"
)

// This file measures what an event costs where the cron option has many others, under a pool and under wp-cron.php.

// dueEvents come due together, and do nothing.
const dueEvents = 40

var otherEvents = []int{2000, 20_000}

func eventsFigure(others int) string { return fmt.Sprintf("event behind %d others", others) }

func eventTrials() (trials []trial) {
	for _, others := range otherEvents {
		trials = append(trials, trial{name: eventsFigure(others), run: func(b *bench, name string) { compareCostOfEvents(b, name, others) }})
	}
	return trials
}

func eventTargets() (all []target) {
	for _, others := range otherEvents {
		all = append(all, usageTargets(eventsFigure(others)+byPool, eventsFigure(others)+byCrontab, "ms of CPU", 1)...)
	}
	return all
}

// addEvents stores single events of a hook in one write. Its parameters are their number, the PHP for the time of the $i-th, and the hook.
const addEvents = `$all = _get_cron_array();
	for ($i = 0, $now = time(); $i < %d; $i++) { $all[%s]['%s'][md5(serialize(["$i"]))] = ['schedule' => false, 'args' => ["$i"]]; }
	uksort($all, 'strnatcasecmp');
	_set_cron_array($all);`

// compareCostOfEvents gives each runner a site of its own, since a pool leaves a mark on every event.
func compareCostOfEvents(b *bench, name string, others int) {
	for _, way := range []string{byPool, byCrontab} {
		q := b.plainSite(fmt.Sprint(name, way, len(b.queues)), b.server)
		addTimings(q.site)
		must(q.site.AddHooks())
		must(q.site.PutEventsOff())
		q.eval(fmt.Sprintf(addEvents, others, "$now + DAY_IN_SECONDS + 60 * $i", "later"))
		s := serve(q)
		s.callCron() // PHP-FPM compiles WordPress
		if way == byPool {
			s.servePool(1)
			await("the pool to take WP-Cron over", func() bool {
				return q.number("SELECT COUNT(*) FROM wp_options WHERE option_name = 'cron' AND option_value LIKE '%e10\"%'") > 0
			})
		}
		await("the site's requests to end", s.web.Web.Idle)
		b.awaitQuietServer()

		before := s.usage()
		q.eval(fmt.Sprintf(addEvents, dueEvents, "$now", "bench"))
		if way == byCrontab {
			s.callCron()
		}
		await("the events", func() bool { return len(q.timings("starts", false)) == dueEvents })
		time.Sleep(2 * time.Second) // what a runner does after the last event counts too
		s.noteUsage(name+way, before, dueEvents)
		s.close()
	}
}
