// Package schedule shares a pool's children between the sources of its open sites. It alone moves an offer's state.
//
// The next job is that of the site with the fewest children, and there of the source with the fewest. Among equals, the one
// that has waited longest comes first. Going to another site or another kind of source costs a child a boot, so it stays for a stint.
package schedule

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Site is what the scheduler asks of one.
type Site interface {
	// Serving is the sources that it has now.
	Serving() jobs.Sources
	SupplyOf(jobs.Source) source.Supply
	IsHeldBack(jobs.Source) bool
	source.Planner
}

// Config is how many jobs may run at once to begin with, and whom to tell.
type Config struct {
	MaxChildren int
	Counters    source.Counters
	Log         *slog.Logger
}

// Scheduler has the open sites, and the offers that are open on them. Any goroutine may use it.
type Scheduler struct {
	config Config

	mu      sync.Mutex
	seats   []*Seat
	flights map[*source.Offer]flight
	// These are what the pool has last said, for the sites that are opened later.
	maxChildren int
	freshChild  *wire.Ready
	room        source.MemoryRoom
	// hasCountedShortage says that a job has been counted as held since memory became short.
	hasCountedShortage bool
}

// flight is an open offer.
type flight struct {
	seat *Seat
	// stintBegan is when its child came to the site.
	stintBegan time.Time
}

// New makes a scheduler with no site open.
func New(config Config) *Scheduler {
	return &Scheduler{config: config, maxChildren: config.MaxChildren, flights: map[*source.Offer]flight{}}
}

// Open has a site's jobs offered.
func (s *Scheduler) Open(seat *Seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seats = append(s.seats, seat)
	seat.Site.SetMaxChildren(s.maxChildren)
	seat.Site.SetRoom(s.room)
	if s.freshChild != nil {
		seat.Site.SetChild(s.freshChild)
	}
}

// Close is for a site that has no open offer.
func (s *Scheduler) Close(seat *Seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seats = slices.DeleteFunc(s.seats, func(other *Seat) bool { return other == seat })
}

// SetMaxChildren follows a pool that has been resized.
func (s *Scheduler) SetMaxChildren(most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxChildren = most
	for _, seat := range s.seats {
		seat.Site.SetMaxChildren(most)
	}
}

// SetChild records what a fresh child has and uses.
func (s *Scheduler) SetChild(ready *wire.Ready) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freshChild = ready
	for _, seat := range s.seats {
		seat.Site.SetChild(ready)
	}
}

// SetRoom records a reading of memory.
func (s *Scheduler) SetRoom(room source.MemoryRoom) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room, s.hasCountedShortage = room, s.hasCountedShortage && room.IsShort()
	for _, seat := range s.seats {
		seat.Site.SetRoom(room)
	}
}

// withinMemory lowers a number of further jobs. While memory is short, none may start beside another.
func (s *Scheduler) withinMemory(limit int) int {
	if !s.room.IsShort() || s.isLeftToOnePlanner() {
		return limit
	}
	children := 0
	for _, seat := range s.seats {
		children += seat.load().Children
	}
	return max(min(limit, 1-children), 0)
}

// IsHeldByMemory reports whether no job may start now, whatever its source says.
func (s *Scheduler) IsHeldByMemory() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.withinMemory(1) == 0
}

// isLeftToOnePlanner says that one supply has all the jobs, and keeps to that rule by itself.
func (s *Scheduler) isLeftToOnePlanner() bool {
	if len(s.seats) != 1 {
		return false
	}
	serving := s.seats[0].Site.Serving()
	return len(serving) == 1 && s.seats[0].plans(serving[0])
}

// countShortage counts once for each. A planner counts its own jobs.
func (s *Scheduler) countShortage(now time.Time) {
	hasUncounted := func(seat *Seat) bool {
		return slices.ContainsFunc(seat.Waiting(now), func(name jobs.Source) bool { return !seat.plans(name) })
	}
	if !s.hasCountedShortage && slices.ContainsFunc(s.seats, hasUncounted) {
		s.hasCountedShortage = true
		s.config.Counters.Deferred(jobs.MemoryShort)
	}
}

// Startable counts the jobs that could start now, up to limit. Each of the closedSites that wait to be opened counts as one.
func (s *Scheduler) Startable(now time.Time, limit, closedSites int) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit = s.withinMemory(limit)
	count = min(closedSites, limit)
	for _, seat := range s.seats {
		count += seat.startable(now, limit-count)
	}
	return count
}

// Pick is a job whose turn it is. It is zero if none may start.
type Pick struct {
	Offer *source.Offer
	Seat  *Seat
	// OthersWait says that another site could start one too.
	OthersWait bool
}

// Take picks the next job, whose offer the caller must Resolve until it is closed. after is the offer whose job the child has just run, if any.
func (s *Scheduler) Take(now time.Time, after *source.Offer) Pick {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.withinMemory(1) == 0 {
		s.countShortage(now)
		return Pick{}
	}
	last := s.flights[after]
	seats := s.seatsInTurn(now, last)
	for _, seat := range seats {
		next, afterOnSite := flight{seat: seat, stintBegan: now}, (*source.Offer)(nil)
		if last.seat == seat {
			next, afterOnSite = last, after
		}
		if offer := seat.take(now, afterOnSite); offer != nil {
			s.flights[offer] = next
			return Pick{Offer: offer, Seat: seat, OthersWait: len(seats) > 1}
		}
	}
	return Pick{}
}

// Resolve moves an offer on, and then tells its source. An event that its state does not allow changes nothing.
func (s *Scheduler) Resolve(now time.Time, offer *source.Offer, event source.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	move, allowed := offer.Move(event)
	if !allowed {
		s.config.Log.Error("an event does not fit the state of an offer", "job", offer.IDs[0], "state", offer.State().String(), "event", source.NameOf(event))
		return
	}
	s.flights[offer].seat.apply(now, offer, move)
	if move.To == source.Closed {
		delete(s.flights, offer)
	}
}
