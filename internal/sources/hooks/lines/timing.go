package lines

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file says when the reader polls, and wakes the pool when time alone lets a job start.

const (
	// A site is busy for busyFor after a new job has come that was due at once.
	busyFor = 10 * time.Second
	// For watchedFor after it has taken an event or found the barrier down, the reader of a busy site polls every watchEvery.
	// A request may bring the event back, drop the barrier and call wp-cron.php, which must be stopped before it gets to the event.
	watchedFor, watchEvery = time.Second, 15 * time.Millisecond
)

func (r *reader) awaitNextPoll(ctx context.Context, last *poll) {
	if r.failures > 0 { // the pause after a failure is not cut short
		pace.Sleep(ctx, source.PauseAfter(r.failures))
		return
	}
	for {
		pollAt, changeAt := r.announceStartable(time.Now(), last)
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
			return
		case <-time.After(time.Until(pollAt)):
			return
		case <-time.After(time.Until(changeAt)):
		case <-r.timesChanged:
		}
	}
}

// announceStartable wakes the pool if a job can start. It returns when the next poll is due, and when to be called again before that.
func (r *reader) announceStartable(now time.Time, last *poll) (pollAt, changeAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range []jobs.Source{names.Actions, names.Cron} {
		canStart := func(l *line) bool { return l.source == name && len(r.startable(now, l, 1)) > 0 }
		_, wasWaiting := r.waitingSince[name]
		if !slices.ContainsFunc(r.lines, canStart) {
			delete(r.waitingSince, name)
			continue
		}
		pace.Wake(r.config.Changed)
		if !wasWaiting {
			r.waitingSince[name] = now
		}
	}
	pollAt = r.nextPoll(last.began)
	if last.skipsOption {
		pollAt = earliestAfter(last.began, pollAt, r.optionRestsUntil)
	}
	for _, l := range r.lines {
		pollAt = earliestAfter(last.began, pollAt, l.nextChange(last.began))
	}
	changeAt = earliestAfter(now, pollAt.Add(time.Hour), r.boots.nextBatchAt, r.boots.spellBegan.Add(spellLength))
	for _, f := range r.flights {
		changeAt = earliestAfter(now, changeAt, f.claimedAt.Add(quickJob), f.claimedAt.Add(r.plan.CronLockTimeout))
	}
	return pollAt, changeAt
}

func (b *Lines) nextPoll(last time.Time) time.Time {
	isBusy := last.Sub(b.arrivals.dueAt) < busyFor
	switch {
	case isBusy && last.Sub(b.exposedAt) < watchedFor:
		return last.Add(min(watchEvery, b.config.ProbeEvery))
	case isBusy || len(b.flights) > 0 || len(b.waitingSince) > 0 || b.config.QuietProbeEvery <= b.config.ProbeEvery:
		return last.Add(b.config.ProbeEvery)
	}
	// Actions come due on whole seconds.
	return last.Add(b.config.QuietProbeEvery - time.Duration(last.UnixNano())%b.config.QuietProbeEvery)
}

// earliestAfter is the earliest of latest and of those others that lie after then.
func earliestAfter(then, latest time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(then) && other.Before(latest) {
			latest = other
		}
	}
	return latest
}

// nextChange is when a rest ends or a job comes due. It is zero for never.
func (l *line) nextChange(since time.Time) time.Time {
	if l.restsUntil.After(since) {
		return l.restsUntil
	}
	if i := slices.IndexFunc(l.entries, func(e entry) bool { return e.due.After(since) }); i >= 0 {
		return l.entries[i].due
	}
	return time.Time{}
}
