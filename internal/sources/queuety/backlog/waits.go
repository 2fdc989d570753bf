package backlog

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// Waits asks the gate about each job in hand, as if that were next.
func (b *Backlog) Waits(now time.Time) (waits []report.Wait) {
	b.mu.Lock()
	defer b.mu.Unlock()
	plan, isListed := b.gate.Plan(now), map[jobtable.Held]bool{}
	plan.OnlyExplains = true
	for _, l := range b.order {
		for i := range l.entries {
			e := &l.entries[i]
			decision := plan.Judge(&e.Candidate, e.rate)
			held := jobtable.Held{Queue: jobs.Fold(l.queue), Filter: decision.Filter}
			// A pause is in the database for anyone to read.
			if decision.Reason == "" || decision.Reason == jobs.Paused || isListed[held] {
				continue
			}
			wait := report.Wait{Source: names.Queuety, Reason: decision.Reason, Text: b.gate.Explain(decision.Reason, &e.Candidate)}
			if decision.Verdict == admission.HoldAll {
				return append(waits, wait)
			}
			at := len(waits)
			if decision.Reason == jobs.OverBudget { // the terms of a full budget take in these jobs too
				at = 0
			}
			isListed[held], waits = true, slices.Insert(waits, at, wait.WithTerms(held))
		}
	}
	return waits
}

// readPauses follows any read that has brought jobs, before those are kept, so that none starts which was added after a pause.
// While there is no job it reads nothing.
func (b *Backlog) readPauses(ctx context.Context, brought [][]jobs.Candidate) error {
	b.mu.Lock()
	anyInHand := slices.ContainsFunc(b.lanes, func(l *lane) bool { return len(l.entries) > 0 })
	b.mu.Unlock()
	if !anyInHand && !slices.ContainsFunc(brought, func(some []jobs.Candidate) bool { return len(some) > 0 }) {
		return nil
	}
	began := time.Now()
	list, err := b.config.Finder.Pauses(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	if isLatest := began.After(b.pausesReadAt); err == nil && isLatest { // a rescan reads beside the probes
		b.pausesReadAt = began
		b.gate.SetPauses(list)
	}
	return err
}
