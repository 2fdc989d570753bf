package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// This file measures a host of separate sites, each with WP-Cron and Action Scheduler. hostcost.go has what their usual events cost.

// hostSize is a number of sites.
type hostSize int

var hostSizes = []hostSize{20, 200}

func (n hostSize) name(what string) string { return fmt.Sprintf("host of %d: %s", n, what) }

const hostWorkers = 8

func canHost() bool { return testbed.ActionSchedulerDir() != "" && os.Geteuid() == 0 }

func hostTrials() (trials []trial) {
	for _, n := range hostSizes {
		if canHost() {
			trials = append(trials,
				trial{name: n.name("idle, and usual events"), run: n.usualEvents, once: true},
				trial{name: n.name("waits"), run: n.waits, once: true},
				trial{name: n.name("all due at once"), run: n.allDueAtOnce, once: true},
				trial{name: n.name("crontab"), run: n.crontabs, once: true})
		}
	}
	return trials
}

func hostTargets() (all []target) {
	for _, n := range hostSizes {
		all = append(all,
			target{figure: n.name("idle memory"), unit: "MB", most: 100},
			target{figure: n.name("idle, most connections"), most: 10},
			target{figure: n.name("idle CPU, with the database's"), unit: "% of a core", most: 5},
			target{figure: n.name("a visit for the hourly event"), unit: "ms of CPU"},
			target{figure: n.name("a visit for all usual events"), unit: "ms of CPU"},
			target{figure: n.name(usualEvents), against: n.name(hostsCrontab), unit: "s of CPU an hour", most: 0.2},
			target{figure: n.name(usualEvents), against: n.name(hostsCrontab + withEndlessCache), unit: "s of CPU an hour"},
			target{figure: n.name("time set ahead to start, longest"), unit: "ms", most: 2000},
			target{figure: n.name("new job to start, longest"), unit: "ms", most: 15000},
			target{figure: n.name("all due at once, most at work"), most: hostWorkers},
			target{figure: n.name("all due at once, to the last end"), unit: "s"})
	}
	return all
}

// hosted is the sites of one size. Their notes and timings are in the queue's directory.
type hosted struct {
	*queue
	model   *testbed.Model
	tenants []*testbed.Tenant
	host    *testbed.Process
}

func (b *bench) hosted(size hostSize) *hosted {
	if h := b.hosts[size]; h != nil {
		return h
	}
	h := &hosted{queue: b.newQueue(size.name(""), b.server), tenants: make([]*testbed.Tenant, size)}
	b.hosts[size] = h
	must(os.Chmod(b.dir, 0o755))
	var err error
	h.model, err = testbed.NewModel(h.path("model"), b.server, "bench.php")
	must(err)
	h.model.GivesOwnCode = true
	var copies errgroup.Group
	copies.SetLimit(4)
	for i := range h.tenants {
		copies.Go(func() (err error) {
			h.tenants[i], err = h.model.NewTenant(h.path(fmt.Sprint("sites/s", i)), b.server)
			return err
		})
	}
	must(copies.Wait())
	must(os.WriteFile(h.path("host.yaml"), fmt.Appendf(nil, "defaults: {env: {%s: %s}}\nsites: [%s]\n", script.DirVariable, h.dir, h.path("sites/*")), 0o644))
	return h
}

func (h *hosted) path(name string) string { return filepath.Join(h.dir, name) }

// forget empties the files that the sites write to.
func (h *hosted) forget() {
	for _, name := range []string{"notes", "origins", "starts"} {
		must(os.WriteFile(h.path(name), nil, 0o666))
		must(os.Chmod(h.path(name), 0o666))
	}
}

// start returns once each site has had its first pool, and is idle.
func (h *hosted) start() {
	h.forget()
	cmd := testbed.Command(h.bench.binaries.Pool(), "host", "--config="+h.path("host.yaml"), "--state="+h.path("state"), fmt.Sprint("--max-workers=", hostWorkers))
	log, err := os.Create(h.path("log"))
	must(err)
	defer func() { _ = log.Close() }()
	cmd.Stderr = log
	h.host, err = testbed.Start(cmd)
	must(err)
	h.awaitIdle(0)
}

// awaitIdle also waits for every site to have completed that many jobs.
func (h *hosted) awaitIdle(completed int) {
	type row struct {
		State     string
		Completed int
	}
	var rows []row
	isIdle := testbed.Eventually(15*time.Minute, func() bool {
		time.Sleep(2 * time.Second)
		text, _ := testbed.Command(h.bench.binaries.Pool(), "host", "status", "--format=json", "--state="+h.path("state")).Output()
		return json.Unmarshal(text, &rows) == nil && len(rows) == len(h.tenants) &&
			!slices.ContainsFunc(rows, func(r row) bool { return r.State != "idle" || r.Completed < completed })
	})
	if !isIdle {
		panic(fmt.Sprint("gave up waiting for the sites to be idle: ", rows))
	}
}

// giveAll runs PHP on the model, and gives every site the options that it then has.
func (h *hosted) giveAll(code string) {
	_, err := h.model.Eval(code)
	must(err)
	for _, t := range h.tenants {
		must(h.model.CopyRows("wp_options", t.DB))
	}
}

func (n hostSize) waits(b *bench, _ string) {
	const sitesOfEach = 10
	h := b.hosted(n)
	h.start()
	defer h.host.Stop()
	untouched := rand.Perm(int(n))
	// In the code, $i counts from 0.
	longestWait := func(code string) float64 {
		h.forget()
		for i, site := range untouched[:sitesOfEach] {
			time.Sleep(time.Second + rand.N(2*time.Second))
			_, err := h.tenants[site].Eval(fmt.Sprintf("$i = %d; %s", i, code), h.mark())
			must(err)
		}
		untouched = untouched[sitesOfEach:]
		return slices.Max(h.awaitWaits(sitesOfEach))
	}
	b.note(n.name("new job to start, longest"), longestWait(`Bench\store_now($i % 2 ? 'action' : 'event', "$i");`))
	b.note(n.name("time set ahead to start, longest"), longestWait(`Bench\store_ahead($i % 2 ? 'action' : 'event', "$i", time() + 20);`))
}

func (n hostSize) allDueAtOnce(b *bench, name string) {
	h := b.hosted(n)
	h.start()
	defer h.host.Stop()
	due := time.Now().Add(25 * time.Second).Truncate(time.Second)
	const job = `$began = microtime(true); sleep(2); note(posix_geteuid() . ",$began," . microtime(true));`
	h.giveAll(fmt.Sprintf(`wp_schedule_single_event(%d, 'probe', ['%s']) || exit(1);`, due.Unix(), job))
	_, err := h.model.Eval(`wp_unschedule_hook('probe');`)
	must(err)
	h.awaitNotes(int(n))
	b.note(name+", to the last end", time.Since(due).Seconds())
	h.awaitIdle(1)

	notes := h.awaitNotes(int(n))
	users, spans := map[string]bool{}, []testbed.Span{}
	for _, note := range notes {
		fields := strings.Split(note, ",")
		began, _ := strconv.ParseFloat(fields[1], 64)
		ended, _ := strconv.ParseFloat(fields[2], 64)
		users[fields[0]], spans = true, append(spans, testbed.Span{Began: began, Ended: ended})
	}
	if len(users) != int(n) || len(notes) != int(n) {
		panic(fmt.Sprintf("%d events ran, on %d of %d sites", len(notes), len(users), n))
	}
	b.note(name+", most at work", float64(testbed.MostAtOnce(spans)))
}
