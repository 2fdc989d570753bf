package lines

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
)

// This file decides which jobs of a line can start. waits.go words the same verdicts for an operator.

// startable returns the positions of the line's jobs that could start now, up to limit.
func (b *Lines) startable(now time.Time, l *line, limit int) (positions []int) {
	if len(l.entries) == 0 || b.whyLineWaits(now, l) != "" || b.isLeftToFirstWorker(now) {
		return nil
	}
	w := b.walk(now, l)
	for i, e := range l.entries {
		if len(positions) >= limit || w.isFull() || e.isYetToCome(now) {
			break
		}
		if w.whyJobWaits(e) == "" {
			positions, w.taken = append(positions, i), append(w.taken, place{e.id, e.hook, now})
		}
	}
	return positions
}

func (e entry) isYetToCome(now time.Time) bool { return e.action == nil && e.due.After(now) }

// whyLineWaits is empty unless something keeps the whole line from offering, whatever room it has.
func (b *Lines) whyLineWaits(now time.Time, l *line) jobs.Reason {
	switch {
	case !b.contact.Answers() || b.faults[l.source] != nil:
		return jobs.SiteFails
	case now.Before(l.restsUntil):
		return l.restsFor
	case !l.mustReadAfter.IsZero():
		return jobs.Turn
	}
	return ""
}

// walk goes through a line's jobs in their order.
type walk struct {
	*Lines
	now    time.Time
	line   *line
	taken  []place
	passed passedOver
}

func (b *Lines) walk(now time.Time, l *line) walk {
	return walk{Lines: b, now: now, line: l, taken: append(b.ownPlaces(now, l), l.others...)}
}

func (w *walk) isFull() bool { return len(w.taken) >= w.line.Places }

// whyJobWaits is empty for one that could take a free place.
func (w *walk) whyJobWaits(e entry) jobs.Reason {
	if why := w.whyUnavailable(w.now, w.line, e); why != "" {
		return why
	}
	clashes := func(p place) bool {
		isSameHook := w.line.runsHooksSingly() && hookjob.SoleName(p.hook) == hookjob.SoleName(e.hook)
		return p.id == e.id || isSameHook
	}
	switch {
	case slices.ContainsFunc(w.taken, clashes):
		return hookjob.LineFull
	case !w.isAdmitted(w.now, e):
		w.passed.add(e)
		return hookjob.Request
	case w.passed.mustPrecede(w.line, e):
		w.passed.add(e)
		return hookjob.Order
	case w.line.runsHooksSingly() && slices.ContainsFunc(w.taken, w.runsAlone):
		return jobs.Turn
	}
	return ""
}

// runsAlone holds for as long as WP-Cron's lock would. Plugins count on it, and overlapping events would undo each other's writes.
func (w *walk) runsAlone(p place) bool { return w.now.Sub(p.since) < w.plan.CronLockTimeout }

// passedOver is what must be known of the jobs ahead in a line that are still held.
type passedOver struct {
	// oldestID is the lowest of the actions', or zero.
	oldestID  uint64
	hasUpdate bool
}

func (p *passedOver) add(e entry) {
	p.oldestID = min(cmp.Or(p.oldestID, e.id), e.id)
	p.hasUpdate = p.hasUpdate || hookjob.IsUpdateHook(e.hook)
}

// mustPrecede lets an action go first that was stored earlier, since it could have run before the others came.
func (p *passedOver) mustPrecede(l *line, e entry) bool {
	followsOlder := l.keepsOrder() && p.oldestID != 0 && p.oldestID < e.id
	followsUpdate := p.hasUpdate && hookjob.IsUpdateHook(e.hook)
	return followsOlder || followsUpdate
}

func (b *Lines) isAvailable(now time.Time, l *line, e entry) bool {
	return b.whyUnavailable(now, l, e) == ""
}

func (b *Lines) whyUnavailable(now time.Time, l *line, e entry) jobs.Reason {
	if _, hasEnded := l.ended[e.id]; hasEnded {
		return jobs.Claimed
	}
	if _, isPaused := b.paused[l.source].For(e.hook, e.group); isPaused {
		return jobs.Paused
	}
	if isLeftAlone := e.event != nil && b.plan.PassedOver.Has(e.hook); isLeftAlone {
		return jobs.Turn
	}
	if s := b.strikes[jobs.Ref{Source: l.source, ID: e.id}]; s != nil && now.Before(s.until) {
		return hookjob.Setback
	}
	for _, f := range b.flights {
		if f.line == l && f.state.HoldsJob() && f.entries[0].id == e.id {
			return jobs.Claimed
		}
	}
	return ""
}
