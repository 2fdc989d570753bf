package hosting

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// This file sets aside a site that cannot be served, and tries it again. A try takes no worker, and so delays no other site.

const (
	// The pause before a try doubles from the first to the longest. It is slowRetry where the watcher would see the
	// trouble end, and after manyFailures in a row.
	firstRetry, longestRetry, slowRetry = time.Second, time.Minute, 5 * time.Minute
	manyFailures                        = 30
	// updatingRetry is that in maintenance mode, which soon passes.
	updatingRetry = 5 * time.Second

	// mostTries are made at once. One that has taken hangingAfter no longer counts, and only mostHanging sites that have done so are tried at once.
	mostTries, mostHanging = 4, 2
	hangingAfter           = 5 * time.Second
)

// trouble is why a site is set aside. Its zero value is none.
type trouble struct {
	failure      *link.Failure
	failingSince time.Time
	hasHung      bool
	// failures counts them since a pool last left in good order.
	failures int
	retryAt  time.Time
	logged   logonce.Reason
}

// isInDoubt says that its next pool is a try.
func (s *site) isInDoubt() bool { return s.failure != nil || s.failedLooks >= doubtfulAfter }

func (s *site) fail(now time.Time, failure link.Failure) {
	failure.Why = jobs.CleanText(failure.Why, link.LongestText)
	if s.failure == nil || s.failure.IsUpdating {
		s.failingSince = now
	}
	pause := pace.Doubled(firstRetry, s.failures, longestRetry)
	switch {
	case failure.IsUpdating:
		pause = min(pause, updatingRetry)
	case s.failures >= manyFailures, failure.IsOutage && s.failedLooks > 0:
		pause = slowRetry
	}
	s.failure, s.retryAt, s.mustRead = &failure, now.Add(pause), !failure.IsUpdating
	if s.logged.IsNew(failure.Why) && !failure.IsUpdating {
		s.log.Error("a site cannot run its jobs, so they wait; the others go on", "error", failure.Why)
	}
	if !failure.IsUpdating {
		s.failures++
	}
}

// setAside is for a site whose processes the host has had to end. It stays so for long enough to be told of.
func (s *site) setAside(now time.Time, why string) {
	s.logged = logonce.Reason{}
	s.fail(now, link.Failure{Why: why})
	s.retryAt = now.Add(longestRetry)
}

func (s *site) clear() {
	if s.failure != nil && !s.failure.IsUpdating {
		s.log.Info("a site runs its jobs again")
	}
	s.trouble = trouble{failures: s.failures}
}

// beginTries starts what runs a site's code without a worker: the reading of its wp-config.php, and the pool of one that is in doubt.
func (h *host) beginTries(now time.Time) {
	var due []*site
	var quick, hanging int
	for _, s := range h.sites {
		switch v := s.visit; {
		case v == nil && s.wantsTry(now):
			due = append(due, s)
		case v == nil || !v.isTry():
		case s.hasHung:
			hanging++
		case now.Sub(v.began) < hangingAfter:
			quick++
		}
	}
	slices.SortFunc(due, func(a, b *site) int { return cmp.Or(a.retryAt.Compare(b.retryAt), cmp.Compare(a.Path, b.Path)) })
	for _, s := range due {
		count, most := &quick, mostTries
		if s.hasHung {
			count, most = &hanging, mostHanging
		}
		if *count >= most {
			continue
		}
		*count++
		if s.mustRead {
			h.beginVisit(now, s, link.Read)
		} else {
			h.beginVisit(now, s, link.Serve)
		}
	}
}

func (s *site) wantsTry(now time.Time) bool {
	mayBeRead := s.mustRead && !s.isGone && s.Refusal == "" // a twin may be one no longer
	return !now.Before(s.retryAt) && (mayBeRead || (s.isInDoubt() && s.callsForPool(now)))
}
