package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/testbed/script"
)

const completed, buried = "completed", "buried"

// record is everything that the verdict rests on.
type record struct {
	plans    map[uint64]plan
	faults   []fault
	injected atomic.Int64

	ledger   []script.Entry
	statuses map[uint64]string

	footprints          []footprint
	badExits            []string
	zombies, processes  []int
	connections, claims int
}

type check struct {
	name     string
	breaches []string
}

func (r *record) checks() []check {
	runs := r.runs()
	return []check{
		{"every job ended as it should", r.wrongEnds()},
		{"every completed job ran to its end, after the job it depends on", r.hollowCompletions(runs)},
		{"no two runs of a job overlapped", r.entries(script.Overlap)},
		{"every repeat is explained", r.unexplainedRepeats(runs)},
		{"no group limit was passed", r.entries(script.OverGroup)},
		{"no pool passed its maximum", r.entries(script.OverPool)},
		{"every pool lived until it was stopped, and drained", r.badExits},
		{"no process, zombie, connection or claim is left", r.leftovers()},
		{"the parent's memory and descriptors are flat", r.growth()},
	}
}

// verdict prints the checks, and reports whether all have passed.
func (r *record) verdict() (clean bool) {
	kinds, starts := map[string]int{}, 0
	for _, f := range r.faults {
		kinds[f.kind]++
	}
	for _, runs := range r.runs() {
		starts += len(runs)
	}
	fmt.Printf("%d jobs, %d runs, %d faults:\n", len(r.statuses), starts, len(r.faults))
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Printf("  %4d %s\n", kinds[kind], kind)
	}
	early, late := r.earlyAndLate()
	fmt.Printf("The steady parent went from %d to %d kB, and from %d to %d descriptors.\n", early.residentKB, late.residentKB, early.descriptors, late.descriptors)
	clean = true
	for _, c := range r.checks() {
		if len(c.breaches) == 0 {
			fmt.Println("ok    ", c.name)
			continue
		}
		clean = false
		fmt.Printf("BREACH %s (%d):\n         %s\n", c.name, len(c.breaches), strings.Join(c.breaches[:min(len(c.breaches), 5)], "\n         "))
	}
	return clean
}

// attempt is one run of a handler. last is its start again if it was killed.
type attempt struct{ start, last script.Entry }

func (r *record) runs() map[uint64][]attempt {
	runs := map[uint64][]attempt{}
	for _, e := range r.ledger {
		switch e.Event {
		case script.Started:
			runs[e.Job] = append(runs[e.Job], attempt{e, e})
		case script.Ended, script.Faulted, script.Cancelled:
			runs[e.Job][len(runs[e.Job])-1].last = e
		}
	}
	return runs
}

func (r *record) entries(event string) (breaches []string) {
	for _, e := range r.ledger {
		if e.Event == event {
			breaches = append(breaches, fmt.Sprintf("job %d in pool %s at %s", e.Job, e.Pool, e.At.Format(time.StampMilli)))
		}
	}
	return breaches
}

func (r *record) wrongEnds() (breaches []string) {
	if len(r.plans) == 0 {
		return []string{"no job was dispatched"}
	}
	for id, p := range r.plans {
		if r.statuses[id] != p.status {
			breaches = append(breaches, fmt.Sprintf("job %d is %q, not %s", id, r.statuses[id], p.status))
		}
	}
	return breaches
}

func (r *record) hollowCompletions(runs map[uint64][]attempt) (breaches []string) {
	for id, status := range r.statuses {
		own, parents := runs[id], runs[r.plans[id].dependsOn]
		switch {
		case status != completed:
		case len(own) == 0 || own[len(own)-1].last.Event != script.Ended:
			breaches = append(breaches, fmt.Sprintf("job %d is completed, and its last run did not end", id))
		case len(parents) > 0 && own[0].start.At.Before(parents[len(parents)-1].last.At):
			breaches = append(breaches, fmt.Sprintf("job %d started before job %d had ended", id, r.plans[id].dependsOn))
		}
	}
	return breaches
}

func (r *record) unexplainedRepeats(runs map[uint64][]attempt) (breaches []string) {
	outages := r.longOutages()
	for id, own := range runs {
		for i, next := range own[1:] {
			cut := func(f fault) bool { return f.cuts(own[i].start, next.start.At) }
			if last := own[i].last; last.Event != script.Faulted && !slices.ContainsFunc(r.faults, func(f fault) bool { return !f.outage && cut(f) }) &&
				!slices.ContainsFunc(outages, cut) {
				breaches = append(breaches, fmt.Sprintf("job %d ran again after it had %s in process %d of pool %s at %s",
					id, last.Event, last.PID, last.Pool, last.At.Format(time.StampMilli)))
			}
		}
	}
	return breaches
}

// cuts reports whether the fault hit a run between its start and the job's next.
func (f fault) cuts(start script.Entry, next time.Time) bool {
	hit := f.outage && strings.HasPrefix(start.Pool, f.cutOff) || slices.Contains(f.killed, start.PID) || slices.Contains(f.killed, start.Parent)
	// An executable may write its first line just after its worker was killed.
	return hit && f.began.Before(next) && start.At.Before(f.ended.Add(time.Second))
}

// reconnecting is how long a pool may need to use a database that is back.
const reconnecting = time.Second

// longOutages joins outages that follow each other closely, and keeps those longer than the lease.
func (r *record) longOutages() (long []fault) {
	for _, pools := range []string{"0.", "1.", "2."} {
		var joined fault
		for _, f := range r.faults {
			if !f.outage || !strings.HasPrefix(pools, f.cutOff) {
				continue
			}
			if f.began.Sub(joined.ended) > reconnecting {
				joined = fault{began: f.began, outage: true, cutOff: pools}
			}
			if joined.ended = f.ended; joined.ended.Sub(joined.began) >= lease {
				long = append(long, joined)
			}
		}
	}
	return long
}

func (r *record) leftovers() (breaches []string) {
	for what, count := range map[string]int{"processes": len(r.processes), "zombies": len(r.zombies), "connections": r.connections, "claims": r.claims} {
		if count != 0 {
			breaches = append(breaches, fmt.Sprint(count, " ", what))
		}
	}
	return breaches
}

// earlyAndLate is the medians of the second quarter of the run, once it is warm, and of the last.
func (r *record) earlyAndLate() (early, late footprint) {
	median := func(samples []footprint) (middle footprint) {
		if samples = slices.Clone(samples); len(samples) > 0 {
			slices.SortFunc(samples, func(a, b footprint) int { return a.residentKB - b.residentKB })
			middle.residentKB = samples[len(samples)/2].residentKB
			slices.SortFunc(samples, func(a, b footprint) int { return a.descriptors - b.descriptors })
			middle.descriptors = samples[len(samples)/2].descriptors
		}
		return middle
	}
	quarter := len(r.footprints) / 4
	return median(r.footprints[quarter : 2*quarter]), median(r.footprints[3*quarter:])
}

// The descriptors of a pool at its maximum, less those of one at its minimum, are no leak.
const slackKB, slackDescriptors = 6 << 10, 3*maxWorkers + 2

func (r *record) growth() (breaches []string) {
	early, late := r.earlyAndLate()
	if late.residentKB > early.residentKB+slackKB {
		breaches = append(breaches, fmt.Sprintf("memory grew from %d to %d kB", early.residentKB, late.residentKB))
	}
	if late.descriptors > early.descriptors+slackDescriptors {
		breaches = append(breaches, fmt.Sprintf("descriptors grew from %d to %d", early.descriptors, late.descriptors))
	}
	return breaches
}
