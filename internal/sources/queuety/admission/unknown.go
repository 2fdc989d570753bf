package admission

import (
	"maps"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// This file watches the jobs whose handler the workers lack. How long one has been due says little, since it may have been behind a backlog
// or a pause. So they are failed only once the first in line has stayed there for the whole wait, and hence no other pool is taking them.

const (
	// Each try may cost a boot of PHP, so they grow rarer, from the first of these to the second.
	firstRetry, rarestRetry = time.Second, 30 * time.Second
	// watchLapses is how long a watch lasts without a try, and how long a handler stays given up.
	watchLapses = 2 * time.Minute
)

// watch is of one handler.
type watch struct {
	began, triedAt, givenUpAt time.Time
	// firsts is the jobs that have been first in a line.
	firsts map[uint64]sighting
}

type sighting struct{ since, last time.Time }

// noteUnknown returns how long the jobs of the handler are to be held.
func (g *Gate) noteUnknown(now time.Time, job *jobs.Candidate) time.Duration {
	g.warnOnce(newWarning("the workers have no such handler, so its jobs wait for a pool that has it, and fail after --handler-wait",
		job.Handler, "handler", job.Handler, "job", job.ID))
	sweep(g.watches, &g.sweepWatchesAt, func(_ string, w *watch) bool { return now.Sub(w.triedAt) > watchLapses })
	w := g.watches[job.Handler]
	if w == nil || now.Sub(w.triedAt) > watchLapses {
		w = &watch{began: now, firsts: map[uint64]sighting{}}
		g.watches[job.Handler] = w
	}
	maps.DeleteFunc(w.firsts, func(_ uint64, seen sighting) bool { return now.Sub(seen.last) > watchLapses })
	seen, isKnown := w.firsts[job.ID]
	if !isKnown {
		seen.since = now
	}
	seen.last, w.triedAt = now, now
	w.firsts[job.ID] = seen
	left := g.config.HandlerWait - now.Sub(seen.since)
	if left <= 0 {
		w.givenUpAt, g.lastGivenUpAt = now, now
	}
	return max(min(now.Sub(w.began)/2, rarestRetry, left), firstRetry)
}

// GivenUp is the handlers whose jobs are to fail now, in a child that lacks them.
func (g *Gate) GivenUp(now time.Time) (handlers []string) {
	if now.Sub(g.lastGivenUpAt) > watchLapses {
		return nil
	}
	for handler, w := range g.watches {
		if now.Sub(w.givenUpAt) <= watchLapses {
			handlers = append(handlers, handler)
		}
	}
	return handlers
}

// ForgetUnknownHandlers has their jobs tried again, since the workers may have other code by now.
func (g *Gate) ForgetUnknownHandlers() {
	maps.DeleteFunc(g.standing, func(key waitKey, _ wait) bool { return key.reason == jobs.HandlerUnknown })
}
