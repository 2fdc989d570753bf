package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures how long actions and events wait on a site behind nginx and PHP-FPM.

const eventAhead = "wait of an event set ahead"

// pace is how a site's requests store jobs.
type pace struct {
	name     string
	jobs     int
	gap      func() time.Duration
	hasPages bool
	mostMS   float64
}

var paces = []pace{
	{"busy", 120, func() time.Duration { return 100*time.Millisecond + rand.N(400*time.Millisecond) }, true, 300},
	// A pool looks less often once it has seen no new job for 10 s. The odd part keeps the jobs out of step with its looks.
	{"quiet", 9, func() time.Duration { return 12*time.Second + rand.N(2*time.Second) }, false, 1500},
}

func (p pace) figure(kind string) string { return fmt.Sprintf("wait of an %s, %s site", kind, p.name) }

func jobKinds() []string {
	if testbed.ActionSchedulerDir() == "" {
		return []string{"event"}
	}
	return []string{"event", "action"}
}

func waitTrials() []trial {
	trials := []trial{{name: eventAhead, run: timeEventsAhead, once: true}}
	for _, p := range paces {
		for _, kind := range jobKinds() {
			trials = append(trials, trial{name: p.figure(kind), run: func(b *bench, _ string) { p.measure(b, kind) }, once: true})
		}
	}
	return trials
}

func allWaitTargets() []target {
	all := waitTargets(eventAhead+", p99", 250)
	for _, p := range paces {
		for _, kind := range jobKinds() {
			all = slices.Concat(all, waitTargets(p.figure(kind)+", p50", p.mostMS), []target{{figure: p.figure(kind) + ": boots", unit: "% of a core"}})
		}
	}
	return all
}

// liveSite is a new site whose own events are a day away, with its web server and a pool of the default size.
func (b *bench) liveSite(name string) (*queue, *testbed.ServedSite) {
	q := b.plainSite(name, b.server)
	addTimings(q.site)
	must(os.Symlink(filepath.Join(testbed.WordPressDir(), "wp-content/themes"), filepath.Join(q.dir, "wp-content/themes")))
	q.addHookSources()
	must(q.site.PutEventsOff())
	web := serve(q).web
	must(web.Get("/")) // PHP-FPM compiles WordPress
	b.awaitQuietServer()
	q.launchPool(1, "--sources=all", timedBoots)
	return q, web
}

func (p pace) measure(b *bench, kind string) {
	q, web := b.liveSite(p.figure(kind))
	defer q.stop()
	defer web.Close()
	var pages errgroup.Group
	done := make(chan struct{})
	if p.hasPages {
		pages.Go(func() error { return requestPages(web, done) })
	}
	bootCPU, began := q.boots().cpuSeconds, time.Now()
	for job := range p.jobs {
		time.Sleep(p.gap())
		must(web.Get(fmt.Sprintf("/?bench=%s&job=%d", kind, job)))
	}
	q.noteWait(p.figure(kind)+", p50", percentile(q.awaitWaits(p.jobs), 50))
	b.note(p.figure(kind)+": boots", 100*(q.boots().cpuSeconds-bootCPU)/time.Since(began).Seconds())
	close(done)
	must(pages.Wait())
}

// requestPages asks for the home page about four times a second.
func requestPages(web *testbed.ServedSite, done <-chan struct{}) error {
	var pages errgroup.Group
	pages.SetLimit(4)
	for {
		select {
		case <-done:
			return pages.Wait()
		case <-time.After(rand.N(500 * time.Millisecond)):
			pages.Go(func() error { return web.Get("/") })
		}
	}
}

// timeEventsAhead has two events come due each second, for a minute.
func timeEventsAhead(b *bench, name string) {
	const jobs = 120
	q, web := b.liveSite(name)
	defer q.stop()
	defer web.Close()
	q.eval(fmt.Sprintf(`for ($i = 0, $first = time() + 8; $i < %d; $i++) {
		Bench\store_ahead('event', "$i", $first + intdiv($i, 2), $i %% 2 ? 'bench' : 'bench_other');
	}`, jobs))
	q.noteWait(name+", p99", percentile(q.awaitWaits(jobs), 99))
}
