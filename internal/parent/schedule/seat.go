package schedule

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

// Seat is a site while it is open. Taking and resolving offers changes it and its Standing, so whoever reads those must keep both out meanwhile.
type Seat struct {
	Site     Site
	Standing *Standing
	// Allowance, if set, is how many further offers the site may have now.
	Allowance func(now time.Time, load Load) int

	offers []*source.Offer
	// servedAt is when each source last got a child.
	servedAt map[jobs.Source]time.Time
}

// Load is what a site has under way.
type Load struct {
	// Children is those that its offers keep from other work, and Unanswered those of them that have claimed nothing yet.
	Children, Unanswered int
	HasOverdue           bool
}

// HasOffers reports whether any is open.
func (s *Seat) HasOffers() bool { return len(s.offers) > 0 }

// Waiting is the sources that have a job which could start, were it their turn.
func (s *Seat) Waiting(now time.Time) (waiting jobs.Sources) {
	for _, name := range s.Site.Serving() {
		if s.Site.SupplyOf(name).Startable(now, name, 1) > 0 {
			waiting = append(waiting, name)
		}
	}
	return waiting
}

func (s *Seat) plans(name jobs.Source) bool {
	_, isPlanner := s.Site.SupplyOf(name).(source.Planner)
	return isPlanner
}

func (s *Seat) load() (load Load) {
	for _, offer := range s.offers {
		state := offer.State()
		if state.TakesChild() {
			load.Children++
		}
		if state.AwaitsAnswer() {
			load.Unanswered++
		}
		load.HasOverdue = load.HasOverdue || state == source.TakenBack
	}
	return load
}

func (s *Seat) childrenOf(name jobs.Source) (children int) {
	for _, offer := range s.offers {
		if offer.Source == name && offer.State().TakesChild() {
			children++
		}
	}
	return children
}

func (s *Seat) allowed(now time.Time, limit int) int {
	if s.Allowance == nil {
		return limit
	}
	return min(limit, s.Allowance(now, s.load()))
}

func (s *Seat) startable(now time.Time, limit int) (count int) {
	limit = s.allowed(now, limit)
	for _, name := range s.Site.Serving() {
		if count < limit && !s.Site.IsHeldBack(name) {
			count += s.Site.SupplyOf(name).Startable(now, name, limit-count)
		}
	}
	return count
}

// take returns the job of the first source in turn that has one. after is the site's offer whose job the child has just run, if any.
func (s *Seat) take(now time.Time, after *source.Offer) *source.Offer {
	if s.allowed(now, 1) < 1 {
		return nil
	}
	for _, name := range s.sourcesInTurn(now, after) {
		if s.Site.IsHeldBack(name) {
			continue
		}
		offer := s.Site.SupplyOf(name).Take(now, name)
		if offer == nil {
			continue
		}
		if s.servedAt == nil {
			s.servedAt = map[jobs.Source]time.Time{}
		}
		s.offers, s.servedAt[name], s.Standing.WaitingSince = append(s.offers, offer), now, now
		return offer
	}
	return nil
}

func (s *Seat) apply(now time.Time, offer *source.Offer, move source.Move) {
	s.Site.SupplyOf(offer.Source).Apply(now, offer, move)
	switch move.To {
	case source.Running:
		s.Standing.noteStart(now)
	case source.Closed:
		s.offers = slices.DeleteFunc(s.offers, func(other *source.Offer) bool { return other == offer })
	}
}
