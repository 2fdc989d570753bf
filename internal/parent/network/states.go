package network

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file says how the sites are, for the metrics and the page.

// Count counts the sites.
func (n *Network) Count() pool.SiteCount {
	n.mu.Lock()
	defer n.mu.Unlock()
	return pool.SiteCount{Served: n.served, Open: len(n.open), Failing: n.failing, NoneLoads: n.noSiteLoads()}
}

// Sites lists those that are served or failing, by id.
func (n *Network) Sites() (all []operator.Site) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	for _, s := range n.sites {
		failure := s.whyFailing()
		if !s.isServed() && failure == "" {
			continue
		}
		shown := operator.Site{
			Site:    s.Site,
			Failure: failure,
			Sources: slices.DeleteFunc(s.Sources(n.wanted()), func(source jobs.Source) bool { return s.lacks.Has(source) }),
			IsIdle:  s.opening == nil && !s.hasBacklog && !s.hasRunning && !s.hasHookClaims && !s.hasDueJobs(now),
		}
		if s.unreadable != "" || !s.isServed() {
			shown.Sources = nil
		}
		all = append(all, shown)
	}
	slices.SortFunc(all, func(a, b operator.Site) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// hasDueJobs also counts those that the site is held for.
func (s *site) hasDueJobs(now time.Time) bool {
	for source, times := range s.times {
		if !s.lacks.Has(source) && !times.First.IsZero() && !times.First.After(now) {
			return true
		}
	}
	return false
}
