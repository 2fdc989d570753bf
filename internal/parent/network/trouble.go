package network

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/lines"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file sets aside a site that does not load or cannot be read. It is tried again by a survey, so that it costs no worker.

const (
	// The pause before a site is tried again doubles from the first to the longest.
	firstRetry, longestRetry = time.Second, time.Minute
	// mostRetries is how many are tried at once. Each may hang, and the parent has only so many PHP processes.
	mostRetries = 2
)

// trouble is why a site is set aside, if it is.
type trouble struct {
	// failure is why it does not load. failures counts those since a job of its last started.
	failure  string
	failures int
	retryAt  time.Time
	// unreadable is why the lookout cannot read it, and hasSaidUnreadable that this has been logged.
	unreadable        string
	hasSaidUnreadable bool
}

func (t *trouble) isFailing() bool { return t.failure != "" || t.hasSaidUnreadable }

func (n *Network) retryIsDue(now time.Time, s *site) bool {
	return n.config.Lasts && !now.Before(s.retryAt)
}

func (n *Network) mayBeTried(s *site) bool {
	underWay := 0
	for _, other := range n.open {
		if other.failure != "" && other.opening.isSurveying {
			underWay++
		}
	}
	return s.failure == "" || underWay < mostRetries
}

// Hear takes in what a child has found of a site.
func (n *Network) Hear(now time.Time, news *wire.SiteNews) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.sites[news.ID]
	switch {
	case s == nil || s.parts == nil:
	case news.Failure != "":
		n.noteFailure(now, s, news.Failure)
	case n.isNews(s, news.Hidden):
		s.parts.isDoubted.Store(true)
	}
}

// isNews reports whether the site's plan is yet to allow for a source that hides its jobs.
func (n *Network) isNews(s *site, hidden jobs.Sources) bool {
	plan := s.parts.lines.Plan()
	return slices.ContainsFunc(hidden, func(source jobs.Source) bool {
		if source == jobs.Cron {
			return plan.Cron == lines.ByKey
		}
		return n.wanted().Has(source) && plan.Actions != lines.BySweep
	})
}

// noteFailure counts what several children have met together as one.
func (n *Network) noteFailure(now time.Time, s *site, why string) {
	if s.failure == "" {
		n.noteFailedBoot(now, s, why, 0)
	}
}

func (n *Network) noteFailedBoot(now time.Time, s *site, why string, took time.Duration) {
	why = jobs.CleanText(why, jobs.MaxErrorText)
	if why != s.failure && s.isServed() {
		n.logOf(s).Error("a site cannot run its jobs, so they wait; the others go on", "site_id", s.ID, "error", why)
	}
	s.failure, s.hasBacklog = why, false
	s.retryAt = now.Add(max(min(firstRetry<<min(s.failures, 16), longestRetry), took))
	s.failures++
	n.recount()
}

// noteLoaded leaves a failure that a child has met while the survey ran.
func (n *Network) noteLoaded(s *site, wasRetry bool) {
	if wasRetry {
		n.logOf(s).Info("a site loads again")
		s.failure = ""
		n.recount()
	}
}

// noteReadable says nothing of a first refusal. That is what a table gives which has been dropped since it was listed.
func (n *Network) noteReadable(s *site, refusal error) {
	saidBefore := s.hasSaidUnreadable
	switch {
	case refusal == nil && s.unreadable == "":
		return
	case refusal == nil:
		s.unreadable, s.hasSaidUnreadable = "", false
		if saidBefore {
			n.logOf(s).Info("a site can be read again")
		}
	default:
		n.config.Observer.DatabaseError()
		s.unreadable, s.hasSaidUnreadable = refusal.Error(), s.unreadable != ""
		if s.hasSaidUnreadable && !saidBefore {
			n.logOf(s).Error("a site's tables cannot be read, so its jobs wait; the others go on", "site_id", s.ID, "error", s.unreadable)
		}
	}
	n.recount()
}
