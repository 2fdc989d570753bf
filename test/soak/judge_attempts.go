package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// mostRefunds is how often a job is refunded for one attempt. The next time, it is charged.
const mostRefunds = 5

// handlerRuns is each job's runs, without those of the callbacks that followed them.
func (r *record) handlerRuns(runs runs) map[uint64][]oneRun {
	byJob := map[uint64][]oneRun{}
	for of, own := range runs {
		p, planned := r.parts[of.part]
		if of.part != "" && (p.Callback || !planned) {
			continue
		}
		for _, run := range own {
			byJob[run.start.Job] = append(byJob[run.start.Job], run)
		}
	}
	return byJob
}

func (job *row) refunds(runs []oneRun) int {
	return max(len(job.claimedBy), len(runs), job.attempts) - job.attempts
}

func (r *record) unexplainedAttempts(runs runs) (breaches []string) {
	byJob, causes := r.handlerRuns(runs), slices.Concat(r.faults, r.longOutages())
	// Ids rise, so a job that has no plan came after the last one that has.
	var dispatched time.Time
	for _, id := range slices.Sorted(maps.Keys(r.jobs)) {
		if p, planned := r.plans[id]; planned {
			dispatched = p.at
		}
		job, own := r.jobs[id], byJob[id]
		spent := job.attempts
		if job.status == completed {
			spent--
		}
		if spent <= 0 {
			continue
		}
		explained := chargedRuns(job, own, causes) + chargedClaims(job, own, causes, dispatched) + job.refunds(own)/mostRefunds
		if spent > explained {
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d failed %d times, and %d are explained", id, spent, explained), id, own...))
		}
	}
	return breaches
}

// chargedRuns counts the runs that failed as scripted, were killed, or whose pool alone was cut off.
func chargedRuns(job *row, runs []oneRun, causes []fault) (count int) {
	for i, run := range runs {
		next := endOfTime
		if i+1 < len(runs) {
			next = runs[i+1].start.At
		} else if job.status == completed {
			break
		}
		if run.last.Event == script.Faulted || slices.ContainsFunc(causes, func(f fault) bool { return f.mayCharge(run, next) }) {
			count++
		}
	}
	return count
}

// chargedClaims counts the claims that left no run in the ledger, as far as their pools were hit meanwhile.
func chargedClaims(job *row, runs []oneRun, causes []fault, dispatched time.Time) (count int) {
	unseen, until := map[string]int{}, endOfTime
	for _, pool := range job.claimedBy {
		unseen[pool]++
	}
	for _, run := range runs {
		unseen[run.start.Pool]--
	}
	if job.status == completed && len(runs) > 0 {
		until = runs[len(runs)-1].start.At
	}
	for _, f := range causes {
		deadly := f.effect == kills || f.effect == orphans || f.effect == isolates
		for pool := range unseen {
			if deadly && unseen[pool] > 0 && f.reaches(pool) && f.during(dispatched, until) {
				unseen[pool]--
				count++
			}
		}
	}
	return count
}

func (r *record) endlessRefunds(runs runs) (breaches []string) {
	byJob := r.handlerRuns(runs)
	for id, job := range r.jobs {
		// A job that waits again may have had refunds of the attempt that it has yet to spend.
		attempts := job.attempts
		if job.status == "pending" {
			attempts++
		}
		if refunds := job.refunds(byJob[id]); refunds > mostRefunds*attempts {
			breaches = append(breaches, r.explain(fmt.Sprintf("job %d was refunded %d times in %d attempts", id, refunds, attempts), id, byJob[id]...))
		}
	}
	return breaches
}
