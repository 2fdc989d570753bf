package network

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file says how the sites are, for the metrics, the page, the drivers and the end of a flush.

// Count counts the sites.
func (n *Network) Count() pool.SiteCount {
	n.mu.Lock()
	defer n.mu.Unlock()
	return pool.SiteCount{Served: n.served, Open: len(n.open), Failing: n.failing, NoneLoads: n.noSiteLoads()}
}

// Sites lists those that are served or failing, by id.
func (n *Network) Sites() (all []operator.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	for _, s := range n.sites {
		failure := s.whyFailing()
		if !s.isServed() && failure == "" {
			continue
		}
		shown := operator.Member{
			Site:    s.Site,
			Failure: failure, IsUpdating: s.isUpdating && s.hasFailed(),
			Sources: slices.DeleteFunc(slices.Clone(s.Sources), func(name jobs.Source) bool { return s.lacks.Has(name) }),
			IsIdle:  !s.isOpen() && !s.hasBacklog && len(s.running) == 0 && !s.hasClaims && !s.hasDueJobs(now),
		}
		if s.access != readable || !s.isServed() {
			shown.Sources = nil
		}
		all = append(all, shown)
	}
	slices.SortFunc(all, func(a, b operator.Member) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Waits says which due jobs are held back, and why. A parked site is not read, so its last verdicts stand until it has been again.
func (n *Network) Waits(now time.Time) (all []report.Wait) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sites {
		var waits []report.Wait
		if s.isOpen() {
			waits = s.parts.Waits(now)
		}
		if len(waits) == 0 && now.Before(s.parkedUntil.Add(patience)) {
			waits = s.waits
		}
		for _, wait := range waits {
			wait.SiteID = s.ID
			all = append(all, wait)
		}
	}
	slices.SortStableFunc(all, func(a, b report.Wait) int { return cmp.Compare(a.SiteID, b.SiteID) })
	return all
}

// NeedsPool reports whether a site would lose by the pool's leaving: it has claims, or the pool knows something of it that no look shows.
func (n *Network) NeedsPool() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sites {
		if s.isWatched || s.isDoingChores || (s.isServed() && s.isSwept()) {
			return true
		}
	}
	return n.failing > 0
}

// SelectedRanges has the ids of the sites that the settings ask for. A range spans the ids that no site has.
func (n *Network) SelectedRanges() (ranges [][2]uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	isInRange := false
	for _, id := range slices.Sorted(maps.Keys(n.sites)) {
		isSelected := n.sites[id].IsSelected
		if isSelected && isInRange {
			ranges[len(ranges)-1][1] = id
		} else if isSelected {
			ranges = append(ranges, [2]uint64{id, id})
		}
		isInRange = isSelected
	}
	return ranges
}

// hasDueJobs also counts those that the site is parked for.
func (s *site) hasDueJobs(now time.Time) bool {
	for name, times := range s.times {
		if !s.lacks.Has(name) && !times.First.IsZero() && !times.First.After(now) {
			return true
		}
	}
	return false
}

// SitesWith lists those that have the source now.
func (n *Network) SitesWith(name jobs.Source) (all []source.ServedSite) {
	for _, site := range n.Sites() {
		if site.Sources.Has(name) {
			all = append(all, source.ServedSite{Site: site.Site, DB: n.config.Target.DatabasesOf(site.ID).DB})
		}
	}
	return all
}

// mostNamed keeps an error to one line, whatever the size of the network.
const mostNamed = 10

// LeftOut is the error of a flush that could not run some sites' jobs. Run must have returned.
func (n *Network) LeftOut() error {
	for _, w := range n.wardens {
		if w.refusal != nil {
			return w.refusal
		}
	}
	var names []string
	for _, site := range n.Sites() {
		if site.Failure != "" {
			names = append(names, site.URL)
		}
	}
	if len(names) == 0 {
		return nil
	}
	if more := len(names) - mostNamed; more > 0 {
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("the jobs of these sites were left, for the reasons in the log: %s", strings.Join(names, ", "))
}
