package lines

import (
	"cmp"
	"maps"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

const (
	// sweepEvery is the time between two sweeps that find nothing.
	sweepEvery = 5 * time.Second
	// maxTries is how often a job may fail before it has begun. An action is then failed.
	maxTries     = 3
	betweenTries = time.Second
	// setAside is how long a job is left alone that cannot be started, and cannot be failed either.
	setAside = 10 * time.Minute
)

// strike counts the times that something about a job itself has kept it from beginning.
type strike struct {
	count int
	until time.Time
}

func (s *strike) isLastTry() bool { return s != nil && s.count >= maxTries-1 }

// Follow takes in how a job of any source has ended. With hurry, what a hook job has added is looked for now.
func (b *Lines) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	job := &finished.Job
	isEmptySweep := job.ID == hookjob.SweepID && finished.Outcome != jobs.Completed
	for _, l := range b.lines {
		l.mayHaveGrown = l.mayHaveGrown || !isEmptySweep
	}
	switch {
	case job.Source != names.Actions && job.Source != names.Cron:
		return
	case job.ID == hookjob.SweepID:
		b.followSweep(now, finished)
	case finished.Yielded:
		b.yieldToOwnRunner(now)
	case finished.Outcome == jobs.Unstarted:
		l := b.lineOf(job.Source, job.Handler, job.Group)
		// It is back in its place, ahead of those that we have in hand.
		l.givenBackAt = now
		b.readAgain(now, l)
		if finished.Error != "" {
			b.strike(now, l, finished)
		}
	default:
		delete(b.strikes, job.Ref())
		b.followRun(now, finished)
	}
	if hurry {
		pace.Wake(b.wake)
	}
}

func (b *Lines) followRun(now time.Time, finished *jobs.Finished) {
	job := &finished.Job
	if job.Source != names.Cron {
		return
	}
	delete(b.arrivals.ofEvents, job.ID) // if it is there again, it has been stored again
	b.mending.rereadAt = cmp.Or(b.mending.rereadAt, now)
	if job.Handler == cron.ActionsRunner && finished.Outcome == jobs.Completed {
		b.cleanedAt = now
	}
}

func (b *Lines) yieldToOwnRunner(now time.Time) {
	b.config.Log.Debug("the site's own runner has WP-Cron's lock, so events wait")
	b.config.Breached()
	for _, l := range b.lines {
		if l.source == names.Cron {
			b.restLine(l, hookjob.OwnRunner, now.Add(betweenTries), true)
			b.readAgain(now, l)
		}
	}
}

func (b *Lines) followSweep(now time.Time, finished *jobs.Finished) {
	l := b.lineNamed(finished.Job.Source, "")
	hasFoundWork := finished.Outcome == jobs.Completed
	if i := l.indexOf(hookjob.SweepID); i >= 0 && !hasFoundWork {
		l.entries[i].due = now.Add(sweepEvery)
	}
}

// hurrySweep is for a full look, which takes a sweep where SQL is blind.
func (b *Lines) hurrySweep(now time.Time, l *line) {
	i := l.indexOf(hookjob.SweepID)
	if i >= 0 && l.mayHaveGrown && l.entries[i].due.After(now) {
		l.entries[i].due = now
		pace.Wake(b.config.Changed)
	}
}

func (b *Lines) strike(now time.Time, l *line, finished *jobs.Finished) {
	maps.DeleteFunc(b.strikes, func(_ jobs.Ref, s *strike) bool { return now.Sub(s.until) > setAside })
	job := &finished.Job
	if b.strikes[job.Ref()] == nil {
		b.strikes[job.Ref()] = &strike{}
		b.config.Doubt()
	}
	s := b.strikes[job.Ref()]
	s.count++
	if s.count < maxTries {
		s.until = now.Add(betweenTries)
		b.retryAt = s.until
		if l.keepsOrder() {
			b.restLine(l, hookjob.Setback, s.until, true)
		}
		return
	}
	s.until = now.Add(setAside)
	if s.count == maxTries {
		b.config.Log.Error("a job cannot be started, and is passed over", "source", job.Source.Name(), "job", job.ID, "handler", job.Handler, "error", finished.Error)
	}
}
