package network

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file sets aside a site that does not load or cannot be read. What a child meets only makes the site suspect, since
// the cause may be an outage, a slow boot or a plugin that has just been deactivated. A survey decides, and so does each
// later try. Those take no child.

const (
	// The pause before a site is tried again doubles from the first to the longest.
	firstRetry, longestRetry = time.Second, time.Minute
	// A child that has met the same trouble this often, with no job started between, is believed whatever a survey finds.
	mostSuspicions = 3
	// A try that has failed after hangingAfter is taken to have hung. Only mostHanging such sites are tried at once.
	hangingAfter = 5 * time.Second
	mostHanging  = 2
	// A child waits for a boot for leastPatience, or for patientBoots of the quickest that has been seen.
	leastPatience = 3 * time.Second
	patientBoots  = 10
)

// trouble is what is known of a site's health and access, beside their states.
type trouble struct {
	// failure is why it last failed, and accessError why it was last refused.
	failure, accessError string
	isUpdating           bool
	// suspicions and failures count them since a job of its last started. logged has the failure that has been logged since.
	suspicions, failures int
	logged               logonce.Reason
	retryAt              time.Time
}

// whyFailing is what an operator is told of a site that is wanted. It is empty if all its jobs can run.
func (s *site) whyFailing() string {
	switch {
	case s.isGone || !s.IsWanted():
		return ""
	case s.listedWithoutTables >= listingsForTables:
		return LacksOptions
	case s.access == unreadable:
		return s.accessError
	case s.hasFailed():
		return s.failure
	}
	return s.refusal
}

func (t *trouble) noteJobStarted() { t.suspicions, t.failures, t.logged = 0, 0, logonce.Reason{} }

func (n *Network) tryIsDue(now time.Time, s *site) bool {
	mayBeRepeated := n.config.Lasts || !s.hasFailed()
	return mayBeRepeated && !now.Before(s.retryAt)
}

// MostTries is how many sites are tried at once: one for each child, those that hang, and one more.
func MostTries(maxChildren int) int { return maxChildren + mostHanging + 1 }

// mayBeTried keeps the tries from taking up the parent's PHP processes, and those that hang from keeping the others waiting.
func (n *Network) mayBeTried(s *site) bool {
	if !s.awaitsTry() {
		return true
	}
	var tries, hung int
	for _, other := range n.open {
		if other.awaitsTry() && other.presence == surveying {
			tries++
			if other.health == hanging {
				hung++
			}
		}
	}
	return tries < MostTries(n.maxChildren) && (s.health != hanging || hung < mostHanging)
}

// bootPatience is how long a child is to wait for the site's boot. Zero is for as long as it may take.
func (n *Network) bootPatience(s *site) time.Duration {
	if s.health == cleared {
		return 0
	}
	return max(leastPatience, patientBoots*n.quickestBoot)
}

// Hear takes in what a child has found of a site.
func (n *Network) Hear(now time.Time, news *wire.SiteNews) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.sites[news.ID]
	switch {
	case s == nil || s.parts == nil:
	case news.Failure != "":
		n.noteSuspicion(now, s, &php.BootError{Message: news.Failure, InMaintenance: news.InMaintenance})
	default:
		s.parts.Surveyor().Hear(news.Hidden)
	}
}

// noteSuspicion counts what several children have met together as one.
func (n *Network) noteSuspicion(now time.Time, s *site, cause error) {
	if s.awaitsTry() {
		return
	}
	s.suspicions++
	if s.suspicions >= mostSuspicions {
		n.fail(now, s, cause, 0)
		return
	}
	s.move(childFailed)
	s.retryAt, s.hasBacklog = now, false
}

// fail takes the error of a try that has taken that long.
func (n *Network) fail(now time.Time, s *site, cause error, took time.Duration) {
	why := jobs.CleanText(cause.Error(), jobs.MaxErrorText)
	if s.logged.IsNew(why) && s.isServed() {
		n.logOf(s).Log(context.Background(), php.LogLevel(cause, slog.LevelError), "a site cannot run its jobs, so they wait; the others go on",
			"site_id", s.ID, "error", why)
	}
	if took > hangingAfter {
		s.move(tryHung)
	} else {
		s.move(tryFailed)
	}
	s.failure, s.isUpdating, s.hasBacklog = why, php.IsMaintenance(cause), false
	s.retryAt = now.Add(max(pace.Doubled(firstRetry, s.failures, longestRetry), min(took, longestRetry)))
	s.failures++
	n.recount()
}

// clear is for a site that a try has loaded.
func (n *Network) clear(s *site) {
	onlyChildrenFail := s.suspicions >= mostSuspicions
	if s.hasFailed() && !onlyChildrenFail {
		n.logOf(s).Info("a site loads again")
		s.logged = logonce.Reason{}
	}
	s.move(tryLoaded)
}

// noteAccess takes nil, or the error with which a look at the site was refused. It says nothing of a first refusal.
func (n *Network) noteAccess(s *site, refusal error) {
	was := s.access
	if refusal == nil {
		s.move(readAnswered)
	} else {
		n.config.Counters.DatabaseError()
		s.accessError = refusal.Error()
		s.move(readRefused)
		if !n.config.Lasts { // it is not tried twice
			s.move(readRefused)
		}
	}
	switch {
	case s.access == was:
		return
	case s.access == unreadable:
		n.logOf(s).Error("a site's tables cannot be read, so its jobs wait; the others go on", "site_id", s.ID, "error", s.accessError)
	case was == unreadable:
		n.logOf(s).Info("a site can be read again")
	}
	n.recount()
}
