package main

import (
	"fmt"
	"slices"
	"strings"
)

// checksOfWork is the checks that only PHP work can fail.
func (r *record) checksOfWork(runs runs) []check {
	return []check{
		{"every PHP job, step and callback that must run ran to the end", r.missingParts(runs)},
		{"none ran that must not, or before its turn", r.misplacedParts(runs)},
		{"every workflow, batch and chain has the right outcome", r.wrongOutcomes(runs)},
		{"middleware skipped no job", r.skips(runs)},
		{"the plugin holds no lock", r.heldLocks(runs)},
	}
}

// explainWork tells of the latest runs of the piece of work that a name belongs to, since one of those was cut.
func (r *record) explainWork(breach, name string, runs runs) string {
	work, _, _ := strings.Cut(name, ".")
	var all []oneRun
	for of, own := range runs {
		if strings.HasPrefix(of.part, work+".") {
			all = append(all, own...)
		}
	}
	if len(all) == 0 {
		return breach + ", and no part of it ever started"
	}
	slices.SortFunc(all, func(a, b oneRun) int { return a.start.At.Compare(b.start.At) })
	// A step that only waits is in no ledger.
	latestJob := all[len(all)-1].start.Job
	for id, job := range r.jobs {
		if job.workflow == work {
			latestJob = max(latestJob, id)
		}
	}
	return r.explain(breach, latestJob, all[max(len(all)-4, 0):]...)
}

func (r *record) missingParts(runs runs) (breaches []string) {
	for name, p := range r.parts {
		// Kills alone may use up the attempts of a part that always fails.
		if p.Fails != failsAlways && !slices.ContainsFunc(runs[subject{part: name}], oneRun.ended) {
			breaches = append(breaches, r.explainWork(name+" never ran to its end", name, runs))
		}
	}
	return breaches
}

func (r *record) misplacedParts(runs runs) (breaches []string) {
	for of, own := range runs {
		p, planned := r.parts[of.part]
		if of.part != "" && !planned {
			breaches = append(breaches, r.explainWork(of.part+" ran, and must not", of.part, runs))
		}
		for _, earlier := range p.after {
			endedInTime := func(run oneRun) bool { return run.ended() && !run.last.At.After(own[0].start.At) }
			if !slices.ContainsFunc(runs[subject{part: earlier}], endedInTime) {
				breaches = append(breaches, r.explainWork(of.part+" started before "+earlier+" had ended", of.part, runs))
			}
		}
	}
	return breaches
}

func (r *record) wrongOutcomes(runs runs) (breaches []string) {
	for name, wanted := range r.wanted {
		if r.outcomes[name] != wanted {
			breaches = append(breaches, r.explainWork(fmt.Sprintf("%s is %q, not %q", name, r.outcomes[name], wanted), name, runs))
		}
	}
	return breaches
}

// skips are all breaches, since no two jobs share a key.
func (r *record) skips(runs runs) (breaches []string) {
	byJob := r.handlerRuns(runs)
	for id, job := range r.jobs {
		if job.skipped {
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d was skipped", id), id, byJob[id]...))
		}
	}
	return breaches
}

func (r *record) heldLocks(runs runs) (breaches []string) {
	for _, key := range r.locks {
		breaches = append(breaches, r.explainWork("the lock of "+key+" is left", key, runs))
	}
	return breaches
}
