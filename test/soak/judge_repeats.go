package main

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	// reconnecting is how long a pool may need to use a database that is back.
	reconnecting = time.Second
	// settling is how long a handler's line in the ledger may lie from what its worker knows of it.
	settling = time.Second
)

func (r *record) unexplainedRepeats(runs runs) (breaches []string) {
	causes, lastOfWorker := slices.Concat(r.faults, r.longOutages()), r.lastOfEachWorker()
	for _, own := range runs {
		for i, next := range own[1:] {
			run := own[i]
			last := lastOfWorker[run.start.PID]
			explains := func(f fault) bool {
				if workerWentOn := !run.inPHP() && last.Job != run.start.Job; workerWentOn {
					return f.mayRepeatEarlier(run, last, next.start.At)
				}
				return f.mayRepeat(run, next.start.At)
			}
			if run.last.Event != script.Faulted && !slices.ContainsFunc(causes, explains) {
				breaches = append(breaches, r.explain(describeEntry(next.start)+", a repeat", run.start.Job, run, next))
			}
		}
	}
	return breaches
}

// mayRepeatEarlier is mayRepeat for a run whose worker went on to other jobs, of which last is the last entry.
// Its result may still have been waiting in a bundle. If only the worker has died, the parent knows that result.
func (f fault) mayRepeatEarlier(run oneRun, last script.Entry, next time.Time) bool {
	// The pool's name tells, and the run's own parent does not: a worker goes on with its bundle as an orphan.
	parentWasKilled := f.parent != 0 && f.reaches(run.start.Pool)
	switch {
	case f.effect == kills && !parentWasKilled:
		return false
	case f.effect == orphans && parentWasKilled:
		workerDiedToo := last.Event != script.Ended && last.At.Sub(run.last.At) < settling
		return workerDiedToo && f.during(run.start.At, next)
	}
	return f.mayRepeat(run, next)
}

// mayRepeat reports whether the fault is a reason for a run to be followed by another, which began at next.
func (f fault) mayRepeat(run oneRun, next time.Time) bool {
	if f.mayCharge(run, next) {
		return true
	}
	if !f.reaches(run.start.Pool) {
		return false
	}
	// A job that has finished keeps its result. In PHP, the plugin's own writes may still lie ahead.
	finishedBy := func(moment time.Time) bool { return !run.inPHP() && run.ended() && run.last.At.Before(moment) }
	switch f.effect {
	case aborts:
		return f.during(run.start.At, next) && !finishedBy(f.began.Add(-settling))
	case lapses:
		return f.during(run.start.At.Add(-settling), next) && !finishedBy(f.began.Add(lease))
	case cuts, outage:
		// PHP learns of a broken connection only when it next uses it.
		return run.inPHP() && f.during(run.start.IdleSince.Add(-settling), next)
	}
	return false
}

// mayCharge reports whether the fault may have cost a run its attempt, before the next began.
func (f fault) mayCharge(run oneRun, next time.Time) bool {
	start := run.start
	killed := slices.Contains(f.killed, start.PID) || slices.Contains(f.killed, start.Parent)
	// A parent's own PHP dies with it. Its workers do not.
	killedWithParent := run.inPHP() && f.parent == start.Parent
	isolated := f.effect == isolates && f.reaches(start.Pool)
	// An executable may write its first line just after its worker was killed.
	return (killed || killedWithParent || isolated) && f.during(start.At.Add(-settling), next)
}

// longOutages joins outages that follow each other closely, and keeps those longer than the lease.
func (r *record) longOutages() (long []fault) {
	for _, pools := range []string{"0.", "1.", "2."} {
		var joined fault
		for _, f := range r.faults {
			if f.effect != outage || !f.reaches(pools) {
				continue
			}
			if f.began.Sub(joined.ended) > reconnecting {
				joined = fault{effect: lapses, began: f.began, pools: pools}
			}
			joined.ended = f.ended
			if f.pools != "" {
				joined.effect = isolates
			}
			if joined.ended.Sub(joined.began) >= lease {
				long = append(long, joined)
			}
		}
	}
	return append(long, r.orphansIsolatedBy(long)...)
}

// orphansIsolatedBy is for workers that had lost their parent when a long outage came. They do not wait
// it out, so to the others they are dead.
func (r *record) orphansIsolatedBy(long []fault) (isolated []fault) {
	for _, f := range r.faults {
		for _, spell := range long {
			if f.effect == orphans && spell.reaches(f.pools) && f.began.Before(spell.began) {
				isolated = append(isolated, fault{effect: isolates, began: spell.began, ended: spell.ended, pools: f.pools})
			}
		}
	}
	return isolated
}
