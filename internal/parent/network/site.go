package network

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// site is all that is known of one. Network.mu guards it.
type site struct {
	roster.Site
	state
	// isGone says that the network no longer lists it at this URL. It is forgotten once it has closed.
	isGone bool
	// listedWithoutTables counts the lists in a row that have shown it so.
	listedWithoutTables int

	// parts is nil until they are first needed, and opening while the site is closed.
	parts    *parts
	opening  *opening
	closedAt time.Time
	standing schedule.Standing
	// parkedUntil is that of Network.park. hasBacklog says that it was closed to make room, and not for want of jobs.
	parkedUntil time.Time
	hasBacklog  bool
	// waits is what held its jobs back when it was last parked.
	waits []report.Wait

	sight
	survey
	trouble
	housekeeping
}

func (s *site) isServed() bool { return !s.isGone && s.IsServed() }

// sight is what the lookout has seen of a site.
type sight struct {
	times map[jobs.Source]source.Times
	// notes is those of the last sighting.
	notes map[jobs.Source]any
	// earliest is the first of all the times, or zero. It spares going through them for the many sites that have nothing due.
	earliest time.Time
	// The last look began at seenAt, and the next is due at lookAt. One that began before outdatedAt counts for nothing.
	seenAt, lookAt, outdatedAt time.Time
	// mutes has the sources of which due jobs are known to be no reason to open the site.
	mutes map[jobs.Source]mute
}

// mute leaves out, for a while, the jobs that were due before a time.
type mute struct{ before, until time.Time }

// isDue reports whether the source has a job that the site is worth opening for.
func (s *sight) isDue(now time.Time, name jobs.Source) bool {
	due := s.times[name].First
	if s.isMuted(now, name) {
		due = s.times[name].Later
	}
	return !due.IsZero() && !due.After(now)
}

func (s *sight) anyIsDue(now time.Time) bool {
	if s.earliest.IsZero() || s.earliest.After(now) {
		return false
	}
	for name := range s.times {
		if s.isDue(now, name) {
			return true
		}
	}
	return false
}

func (s *sight) setTimes(times map[jobs.Source]source.Times) {
	s.times, s.earliest = times, time.Time{}
	for _, ofSource := range times {
		if s.earliest.IsZero() || ofSource.First.Before(s.earliest) {
			s.earliest = ofSource.First
		}
	}
}

func (s *sight) isMuted(now time.Time, name jobs.Source) bool {
	return now.Before(s.mutes[name].until)
}

// mute leaves a longer one as it is.
func (s *sight) mute(name jobs.Source, m mute) {
	if s.mutes == nil {
		s.mutes = map[jobs.Source]mute{}
	}
	if m.until.After(s.mutes[name].until) {
		s.mutes[name] = m
	}
}

// lookAgain drops what has been seen, since we have changed it or asked another question.
func (s *sight) lookAgain(now time.Time) {
	s.setTimes(nil)
	s.seenAt, s.lookAt, s.outdatedAt = time.Time{}, time.Time{}, now
}
