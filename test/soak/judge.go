package main

import (
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

type check struct {
	name     string
	breaches []string
}

func (r *record) checks() []check {
	runs := r.runs()
	checks := []check{
		{"every job ended as it should", r.wrongEnds(runs)},
		{"every completed job ran to its end, after the job it depends on", r.hollowCompletions(runs)},
		{"no two runs of a job or a callback overlapped", r.entries(script.Overlap)},
		{"every repeat is explained", r.unexplainedRepeats(runs)},
		{"every attempt spent is explained", r.unexplainedAttempts(runs)},
		{"no job was refunded without end", r.endlessRefunds(runs)},
		{"no group limit was passed, nor a schedule's of one job", r.entries(script.OverGroup)},
		{"no pool passed its maximum", r.entries(script.OverPool)},
		{"every pool lived until it was stopped, and drained", r.badExits},
		{"no process, zombie, connection or claim is left", r.leftovers()},
		{"the parent's memory and descriptors are flat", r.growth()},
	}
	if len(r.schedules) > 0 {
		checks = append(checks, check{"every schedule kept ticking, with one job for each tick that it owed", r.wrongTicks()})
	}
	if r.expectsBundles {
		checks = append(checks, check{"quick jobs were bundled", r.lackOfBundles()})
	}
	if len(r.parts) > 0 {
		checks = append(checks, r.checksOfWork(runs)...)
	}
	if r.hooks != nil {
		checks = append(checks, r.checksOfHooks()...)
	}
	for _, c := range checks {
		slices.Sort(c.breaches)
	}
	return checks
}

func (r *record) entries(event string) (breaches []string) {
	for _, e := range r.ledger {
		if e.Event == event {
			breaches = append(breaches, r.explain(describeEntry(e), e.Job, oneRun{e, e}))
		}
	}
	return breaches
}

func (r *record) wrongEnds(runs runs) (breaches []string) {
	if len(r.plans) == 0 {
		return []string{"no job was dispatched"}
	}
	for id := range r.plans {
		if r.jobs[id] == nil {
			breaches = append(breaches, fmt.Sprintf("job %d has no row", id))
		}
	}
	byJob := r.handlerRuns(runs)
	for id, job := range r.jobs {
		p, planned := r.plans[id]
		switch {
		case planned && job.status != p.status:
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d is %s, not %s", id, job.status, p.status), id, byJob[id]...))
		case job.status == "processing":
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d is still processing", id), id, byJob[id]...))
		}
	}
	return breaches
}

func (r *record) hollowCompletions(runs runs) (breaches []string) {
	for id, p := range r.plans {
		own, parents := runs[subject{job: id}], runs[subject{job: p.dependsOn}]
		switch {
		case r.jobs[id] == nil || r.jobs[id].status != completed:
		case len(own) == 0 || !own[len(own)-1].ended():
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d is completed, and its last run did not end", id), id, own...))
		case len(parents) > 0 && own[0].start.At.Before(parents[len(parents)-1].last.At):
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d started before job %d had ended", id, p.dependsOn), id, own...))
		}
	}
	return breaches
}

func (r *record) lackOfBundles() []string {
	if r.bundles == 0 {
		return []string{"no pool claimed a bundle"}
	}
	return nil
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
		samples = slices.Clone(samples)
		if len(samples) > 0 {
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
const slackKB, slackDescriptors = 6 << 10, 4*maxWorkers + 2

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
