package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// planned is the entry of an action or an event that WordPress has accepted, and astray that of one run by another site's process.
const planned, astray = "planned", "astray"

// hookRecord is what came of the actions and events.
type hookRecord struct {
	ledger  []script.Entry
	actions map[string]actionRow
	// recurrences counts the pending instances of the recurring action, and of the recurring event.
	recurrences map[string]int
}

type actionRow struct {
	id, attempts       int
	status, lastLogged string
}

func unstarted(ledger []script.Entry) map[string]script.Entry {
	jobs := map[string]script.Entry{}
	for _, e := range ledger {
		if e.Event == planned {
			jobs[e.Part] = e
		}
	}
	for _, e := range ledger {
		if e.Event == script.Started {
			delete(jobs, e.Part) // it may have started before its plan was written
		}
	}
	return jobs
}

func (r *record) checksOfHooks() []check {
	own := &record{ledger: r.hooks.ledger, faults: r.faults}
	runs := own.runs()
	return []check{
		{"no action or event ran twice", own.repeatedHooks(runs)},
		{"the line's actions, and each hook's events, ran one at a time", own.entries(script.Overlap)},
		{"every action and event ran on its own site", own.entries(astray)},
		{"the line's actions ran in order", r.hooks.outOfOrder()},
		{"every action and event that was lost or cut short is explained", slices.Concat(own.lostHooks(), own.cutHooks(runs))},
		{"every action's row says how it ended", own.wrongActionRows(runs, r.hooks.actions)},
		{"each recurrence has one next instance", r.hooks.brokenRecurrences()},
	}
}

func (r *record) repeatedHooks(runs runs) (breaches []string) {
	if len(runs) == 0 {
		return []string{"none ran"}
	}
	for of, own := range runs {
		if len(own) > 1 {
			breaches = append(breaches, r.explain(of.part+" ran again", 0, own...))
		}
	}
	return breaches
}

func (h *hookRecord) outOfOrder() (breaches []string) {
	lastOn := map[string]string{}
	for _, e := range h.ledger {
		if e.Event != script.Started || !strings.HasPrefix(e.Part, inLine) {
			continue
		}
		_, site, _ := strings.Cut(e.Part, "@")
		if last := lastOn[site]; h.actions[e.Part].id < h.actions[last].id {
			breaches = append(breaches, fmt.Sprintf("%s, after %s", describeEntry(e), last))
		}
		lastOn[site] = e.Part
	}
	return breaches
}

// lostHooks allows for the instant between a job's being taken and its first line. One fault hits that for a worker or two at most.
func (r *record) lostHooks() (breaches []string) {
	const mostForAFault, longestWait = 2, time.Minute
	blamed := make([]int, len(r.faults))
	for name, plan := range unstarted(r.ledger) {
		cause := -1
		for i, f := range r.faults {
			if f.effect != harmless && f.during(plan.At.Add(-settling), plan.At.Add(longestWait)) && blamed[i] < mostForAFault && cause < 0 {
				cause = i
			}
		}
		if cause < 0 {
			breaches = append(breaches, fmt.Sprintf("%s was planned at %s, and never started", name, stamp(plan.At)))
			continue
		}
		blamed[cause]++
	}
	return breaches
}

// wasHit reports whether a fault may have ended the run, or kept PHP from writing its result.
func (r *record) wasHit(run oneRun) bool {
	const longestRun = lease + 2*time.Second
	until := run.start.At.Add(longestRun)
	if run.last.Event != script.Started {
		until = run.last.At.Add(settling)
	}
	return slices.ContainsFunc(slices.Concat(r.faults, r.longOutages()), func(f fault) bool { return f.mayRepeat(run, until) })
}

func (r *record) cutHooks(runs runs) (breaches []string) {
	for of, own := range runs {
		if own[0].last.Event == script.Started && !r.wasHit(own[0]) {
			breaches = append(breaches, r.explain(of.part+" was cut short", 0, own...))
		}
	}
	return breaches
}

func (r *record) wrongActionRows(runs runs, rows map[string]actionRow) (breaches []string) {
	for name, row := range rows {
		own := runs[subject{part: name}]
		hasEnded := len(own) > 0 && own[0].ended()
		saysWhy := strings.Contains(row.lastLogged, "failed") || strings.Contains(row.lastLogged, "unexpected shutdown")
		isRight := row.status == "complete" && hasEnded || row.status == "failed" && saysWhy && (!hasEnded || r.wasHit(own[0]))
		if !isRight || row.attempts > 1 {
			breaches = append(breaches, r.explain(fmt.Sprintf("%s is %s at attempt %d: %s", name, row.status, row.attempts, row.lastLogged), 0, own...))
		}
	}
	return breaches
}

func (h *hookRecord) brokenRecurrences() (breaches []string) {
	for kind, count := range h.recurrences {
		if count != 1 {
			breaches = append(breaches, fmt.Sprintf("the recurring %s has %d", kind, count))
		}
	}
	return breaches
}

func (h *hookRecord) summary() string {
	counts := map[string]int{}
	for _, e := range h.ledger {
		counts[e.Event]++
	}
	return fmt.Sprintf("%d actions and events were planned; faults cut %d short, and %d in the instant that they were taken.",
		counts[planned], counts[script.Started]-counts[script.Ended]-counts[script.Faulted], len(unstarted(h.ledger)))
}
