package hosting

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
)

// site is all that the host knows of one.
type site struct {
	installs.Install
	log *slog.Logger
	// isGone says that it is no longer found. It is forgotten once its pool has left.
	isGone bool
	// twin is why it is not served, if it seems to be a copy.
	twin         string
	refusedSince time.Time

	// reading is nil until its wp-config.php has been read, and known until a pool has started.
	reading  *link.Reading
	known    *link.Site
	mustRead bool
	// url is the last that a pool has found.
	url string

	// visit is nil while it has no process but former: the pools that have been replaced, and only finish their jobs.
	visit  *visit
	former []*visit
	share  schedule.Share
	// orphans counts the workers that a killed pool has left to finish their jobs, at orphanedAt.
	orphans    int
	orphanedAt time.Time

	calls
	trouble
	sight
	// completed and failed count the attempts of the pools that have left.
	completed, failed int64
	bytes             int64
}

func (s *site) refusal() string { return cmp.Or(s.Refusal, s.twin) }
func (s *site) isServed() bool  { return !s.isGone && s.refusal() == "" }
func (s *site) hasPool() bool   { return s.visit != nil && s.visit.task == link.Serve }

const (
	// After a pool that was called for in vain, the pause before the next doubles from the first to the longest.
	firstCallPause, longestCallPause = 5 * time.Second, time.Minute
	// sweepEvery is how often a site gets a pool if only that can find its jobs.
	sweepEvery = time.Minute
	// A pool is started ahead of a job by the time that the last one took to start, within these bounds.
	shortestLead, longestLead = time.Second, 5 * time.Second
)

// calls is the reasons to give a site a pool.
type calls struct {
	// due is when its next job is, or zero. No job from before quietAt counts, since a pool could not start that.
	due, quietAt time.Time
	// mustVisit calls for a pool at once, and needsPool from mayCallAt on.
	mustVisit, needsPool bool
	mayCallAt            time.Time
	callsInVain          int
	// leftAt is when its last pool did, and workedAt when the last that had a job did. startTook is how long that one took to be ready.
	leftAt, workedAt time.Time
	startTook        time.Duration
}

// hasJobWithin reports whether its pool must be started within that time.
func (s *site) hasJobWithin(now time.Time, span time.Duration) bool {
	lead := min(max(s.startTook*3/2, shortestLead), longestLead)
	return !s.due.IsZero() && s.due.Sub(now) <= lead+span && s.isServed()
}

// callsForPool is for a site that has none.
func (s *site) callsForPool(now time.Time) bool {
	if !s.isServed() || s.mustRead {
		return false
	}
	if s.known == nil || s.mustVisit || s.isInDoubt() || s.hasJobWithin(now, 0) {
		return true
	}
	return (s.needsPool && !now.Before(s.mayCallAt)) || (s.known.IsSwept && now.Sub(s.leftAt) >= sweepEvery)
}

// forget is for a site whose settings or login have changed. Its pool has the old ones.
func (s *site) forget() {
	s.known, s.mustRead, s.calls, s.retryAt, s.sight = nil, true, calls{}, time.Time{}, sight{concerns: s.concerns, asked: s.asked}
	s.dismiss()
}

// dismiss has its pool leave, if it has one, once the running jobs have ended.
func (s *site) dismiss() {
	if s.visit != nil {
		s.visit.isDismissed = true
	}
}

func (s *site) counts() (completed, failed int64) {
	completed, failed = s.completed, s.failed
	for _, v := range s.visits() {
		completed, failed = completed+v.report.Completed, failed+v.report.Failed
	}
	return completed, failed
}

func (s *site) visits() []*visit {
	if s.visit == nil {
		return s.former
	}
	return append(slices.Clip(s.former), s.visit)
}

// finishing counts the workers that the site holds outside its present pool.
func (s *site) finishing() int {
	workers := s.orphans
	for _, v := range s.former {
		workers += max(v.mayRun, 1)
	}
	return workers
}
