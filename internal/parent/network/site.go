package network

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/lookout"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// site is all that is known of one. Network.mu guards it.
type site struct {
	roster.Site
	// isGone says that the network no longer lists it at this URL. It is forgotten once it has closed.
	isGone bool
	// listedWithoutTables counts the lists in a row that have shown it so.
	listedWithoutTables int

	// parts is nil until they are first needed, and opening while the site is closed.
	parts   *parts
	opening *opening
	// closed is that of its last opening. It is not opened again before that has ended.
	closed   <-chan struct{}
	closedAt time.Time

	sight
	survey
	turn
	trouble
	housekeeping
}

func (s *site) isServed() bool { return !s.isGone && s.IsServed() }

// sight is what the lookout has seen of a site.
type sight struct {
	times  map[jobs.Source]lookout.Times
	events lookout.Events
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
func (s *sight) isDue(now time.Time, source jobs.Source) bool {
	due := s.times[source].First
	if s.isMuted(now, source) {
		due = s.times[source].Later
	}
	return !due.IsZero() && !due.After(now)
}

func (s *sight) anyIsDue(now time.Time) bool {
	if s.earliest.IsZero() || s.earliest.After(now) {
		return false
	}
	return slices.ContainsFunc(jobs.AllSources(), func(source jobs.Source) bool { return s.isDue(now, source) })
}

func (s *sight) setTimes(times map[jobs.Source]lookout.Times) {
	s.times, s.earliest = times, time.Time{}
	for _, ofSource := range times {
		if s.earliest.IsZero() || ofSource.First.Before(s.earliest) {
			s.earliest = ofSource.First
		}
	}
}

func (s *sight) isMuted(now time.Time, source jobs.Source) bool {
	return now.Before(s.mutes[source].until)
}

// mute leaves a longer one as it is.
func (s *sight) mute(source jobs.Source, m mute) {
	if s.mutes == nil {
		s.mutes = map[jobs.Source]mute{}
	}
	if m.until.After(s.mutes[source].until) {
		s.mutes[source] = m
	}
}

// lookAgain drops what has been seen, since we have changed it or asked another question.
func (s *sight) lookAgain(now time.Time) {
	s.setTimes(nil)
	s.seenAt, s.lookAt, s.outdatedAt = time.Time{}, time.Time{}, now
}
