package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures a multisite network whose sites have WP-Cron and Action Scheduler.

// networkSize is a number of sites.
type networkSize int

var networkSizes = []networkSize{100, 1000}

func (n networkSize) name(what string) string { return fmt.Sprintf("network of %d: %s", n, what) }

const (
	eventOnEach  = "an event on every site"
	busySiteWait = "busy site, request's end to start, p50"
	idleSiteWait = "idle site, request's end to start, longest"
	byLoops      = ", six loops of PHP"
)

func networkTrials() (trials []trial) {
	if testbed.ActionSchedulerDir() == "" {
		return nil
	}
	for _, n := range networkSizes {
		trials = append(trials,
			trial{name: n.name(eventOnEach), run: n.eventOnEverySite, once: true},
			trial{name: n.name(eventOnEach + byLoops), run: n.eventOnEverySiteByLoops, once: true},
			trial{name: n.name("waits"), run: n.waits, once: true})
	}
	return trials
}

func networkTargets() (all []target) {
	for _, n := range networkSizes {
		all = append(all,
			target{figure: n.name("idle statements"), unit: "/s", most: 50},
			target{figure: n.name("idle server's CPU"), unit: "% of a core", most: 5},
			target{figure: n.name("idle own CPU"), unit: "% of a core"},
			target{figure: n.name("idle parent"), unit: "MB", most: 60},
			target{figure: n.name("most connections"), most: 30},
			target{figure: n.name(busySiteWait), unit: "ms"},
			target{figure: n.name(idleSiteWait), unit: "ms"},
			target{figure: n.name("known time to start, longest"), unit: "ms", most: 1000},
			target{figure: n.name(eventOnEach), against: n.name(eventOnEach + byLoops), unit: "sites/s", least: 5})
	}
	return all
}

func siteURL(id int) string { return fmt.Sprintf("example.test/s%d/", id) }

// network returns it with no notes. Its sites are as they are a while after they were installed: their first jobs have
// run, Action Scheduler's event of every minute is overdue, and the others are hours away.
func (b *bench) network(size networkSize) *queue {
	q, fresh := b.queue(size.name(""), false)
	if fresh {
		var err error
		q.site, err = testbed.NewPlainSite(q.dir, q.Database)
		must(err)
		must(q.site.AddHooks())
		addTimings(q.site)
		must(q.site.AddActionScheduler())
		must(q.site.BecomeNetwork())
		second, err := q.site.AddSite(siteURL(2), "action-scheduler")
		must(err)
		for _, site := range []*testbed.Site{q.site, second} {
			_, err := site.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
			must(err)
		}
		must(testbed.Command(q.bench.binaries.Pool(), q.words("flush", "--network", "--sources=all")...).Run())
		for _, site := range []*testbed.Site{q.site, second} {
			must(site.PutEventsOff())
			_, err := site.Eval(`as_unschedule_all_actions('action_scheduler/migration_hook'); wp_unschedule_hook('action_scheduler_run_queue');
				 wp_schedule_event(time() - 60, 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`)
			must(err)
		}
		must(q.CopySite2(3, int(size)))
	}
	_ = os.Remove(filepath.Join(q.dir, "notes"))
	return q
}

func (q *queue) startNetworkPool() *testbed.Process {
	return q.startPool(workers, "--network", "--sources=all")
}

func (q *queue) awaitNotes(count int) (notes []string) {
	if !testbed.Eventually(15*time.Minute, func() bool {
		time.Sleep(50 * time.Millisecond)
		text, _ := os.ReadFile(filepath.Join(q.dir, "notes"))
		notes = strings.Fields(string(text))
		return len(notes) >= count
	}) {
		panic("gave up waiting for the jobs")
	}
	return notes
}

// scheduleEverywhere gives each site one event, and no lock that would keep wp-cron.php from running it.
func (q *queue) scheduleEverywhere(due time.Time) {
	q.eval(fmt.Sprintf(`foreach (get_sites(['number' => 0, 'fields' => 'ids']) as $id) {
		switch_to_blog($id); delete_transient('doing_cron');
		wp_schedule_single_event(%d, 'probe', ['note(get_current_blog_id()); // %[1]d']) || exit(1);
		restore_current_blog();
	}`, due.Unix()))
}

func (n networkSize) checkEachRanOnce(notes []string) {
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(notes)))); distinct != int(n) || len(notes) != int(n) {
		panic(fmt.Sprintf("%d events ran, on %d of %d sites", len(notes), distinct, n))
	}
}

// eventOnEverySite times the pool from its start. It then measures that pool idle, with all that it keeps of every site.
func (n networkSize) eventOnEverySite(b *bench, name string) {
	q := b.network(n)
	q.scheduleEverywhere(time.Now())
	b.awaitQuietServer()
	defer q.stop()
	stopCounting := q.countConnections()
	began := time.Now()
	pool := q.startNetworkPool().Process.Pid
	n.checkEachRanOnce(q.awaitNotes(int(n)))
	b.note(name, float64(n)/time.Since(began).Seconds())
	b.note(n.name("most connections"), stopCounting())

	const untilNoneIsBusy, span = 35 * time.Second, time.Minute
	time.Sleep(untilNoneIsBusy)
	tree := testbed.Marked(q.mark())
	statements, own, server := q.status("Questions"), cpuTime(tree...), cpuTime(b.server.PID())
	time.Sleep(span)
	b.note(n.name("idle statements"), (q.status("Questions")-statements)/span.Seconds())
	b.note(n.name("idle server's CPU"), 100*float64(cpuTime(b.server.PID())-server)/float64(span))
	b.note(n.name("idle own CPU"), 100*float64(cpuTime(tree...)-own)/float64(span))
	b.note(n.name("idle parent"), float64(testbed.Stat(pool).ResidentMemory())/(1<<20))
}

// countConnections goes by the server's own high-water mark, less the connections that it has now.
func (q *queue) countConnections() (stop func() (most float64)) {
	q.exec("FLUSH STATUS")
	before := q.status("Threads_connected")
	return func() float64 { return q.status("Max_used_connections") - before }
}

// eventOnEverySiteByLoops is the usual crontab: it starts PHP on wp-cron.php for each site.
func (n networkSize) eventOnEverySiteByLoops(b *bench, name string) {
	q := b.network(n)
	q.scheduleEverywhere(time.Now())
	b.awaitQuietServer()
	began := time.Now()
	var loops sync.WaitGroup
	for loop := range workers {
		loops.Go(func() {
			for id := 1 + loop; id <= int(n); id += workers {
				site := q.site.At(siteURL(id))
				if id == 1 {
					site = q.site.At("example.test/")
				}
				cmd := testbed.Command("php", append(site.Variables, q.mark(), "wp-cron.php")...)
				cmd.Dir = q.dir
				must(cmd.Run())
			}
		})
	}
	loops.Wait()
	b.note(name, float64(n)/time.Since(began).Seconds())
	n.checkEachRanOnce(q.awaitNotes(int(n)))
}

func (n networkSize) waits(b *bench, _ string) {
	const onIdleSites, onBusySite = 30, 60
	q := b.network(n)
	b.awaitQuietServer()
	defer q.stop()
	q.startNetworkPool()
	time.Sleep(6 * time.Second)
	untouched := rand.Perm(int(n) - 2)
	// A process of each of the sites runs the code, at random times. In it, $i counts from 0.
	timeWaits := func(siteIDs []int, code string) []float64 {
		q.forgetTimings()
		for i, id := range siteIDs {
			time.Sleep(rand.N(500 * time.Millisecond))
			_, err := q.site.At(siteURL(id)).Eval(fmt.Sprintf("$i = %d; %s", i, code), q.mark())
			must(err)
		}
		return q.awaitWaits(len(siteIDs))
	}
	idleSites := func() (ids []int) {
		for _, offset := range untouched[:onIdleSites] {
			ids = append(ids, 3+offset)
		}
		untouched = untouched[onIdleSites:]
		return ids
	}
	const enqueue = `Bench\store_now('action', "$i");`
	b.note(n.name(idleSiteWait), slices.Max(timeWaits(idleSites(), enqueue)))
	b.note(n.name(busySiteWait), percentile(timeWaits(slices.Repeat([]int{2}, onBusySite), enqueue), 50))
	b.note(n.name("known time to start, longest"), slices.Max(timeWaits(idleSites(), `Bench\store_ahead($i % 2 ? 'action' : 'event', "$i", time() + 8);`)))
}
