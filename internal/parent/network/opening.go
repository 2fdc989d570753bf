package network

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
)

// This file opens the sites that have work, and closes those that have none or have had their turn.

const (
	// The open sites are tended this often, and the closed ones that often, for the times that are known.
	tendOpenEvery, tendClosedEvery = 20 * time.Millisecond, 100 * time.Millisecond
	// linger is how long a site stays open after a job, unless others wait to be opened.
	linger = 2 * time.Second
	// A site that can start nothing, and cannot tell that it has nothing, is closed after patience, or sooner if others wait.
	patience, patienceInCrowd = 5 * time.Second, time.Second
	// A site whose due jobs cannot start is parked for shortestParking, or for parkingPerSite for each that is parked.
	shortestParking, parkingPerSite = 5 * time.Second, 250 * time.Millisecond
	// forGood is as long as a pool lasts that ends by itself.
	forGood = 365 * 24 * time.Hour
)

// mostOpen has room for a site for each child, and for the sites that are next.
func (n *Network) mostOpen() int { return 2*n.maxChildren + 4 }

// SetMaxChildren follows a pool that has been resized.
func (n *Network) SetMaxChildren(most int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.maxChildren = most
	n.config.Scheduler.SetMaxChildren(most)
}

// countOpen leaves out the sites that are open only to be tried, since each of those may hang.
func (n *Network) countOpen() (count int) {
	for _, s := range n.open {
		if !s.awaitsTry() {
			count++
		}
	}
	return count
}

// opening is a site's time of being open.
type opening struct {
	seat *schedule.Seat
	stop context.CancelFunc
	// surveys wakes the goroutine that makes them.
	surveys chan struct{}

	// cancelSurvey ends the last one that has begun, if any has.
	cancelSurvey context.CancelFunc
	// activeAt is when the site was opened or surveyed, or an offer of its last moved.
	activeAt time.Time
	// hasStarted says that a job has come of an offer.
	hasStarted bool
}

// isAtWork is for an open site.
func (s *site) isAtWork() bool { return s.opening.seat.HasOffers() || s.presence == surveying }

// canStart reports whether an open site has a job that could, were it its turn.
func (s *site) canStart(now time.Time) bool { return len(s.opening.seat.Waiting(now)) > 0 }

// keepTending opens no site once the pool drains. That also ends the openings, so that the sites' own runners are let in.
func (n *Network) keepTending(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(n.config.Builder.Background.UntilStop, stop)()
	for isSighted := false; ctx.Err() == nil; {
		wait := tendClosedEvery
		if anyIsOpen := n.tend(ctx, time.Now(), isSighted); anyIsOpen {
			wait = tendOpenEvery
		}
		select {
		case <-ctx.Done():
		case <-n.sighted:
			isSighted = true
		case <-time.After(wait):
			isSighted = false
		}
	}
}

func (n *Network) tend(ctx context.Context, now time.Time, isSighted bool) (anyIsOpen bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if isSighted || now.Sub(n.linedUpAt) >= tendClosedEvery {
		n.waiting, n.linedUpAt = n.lineUp(now), now
	}
	isCrowded := n.countOpen()+len(n.waiting) > n.mostOpen()
	for _, s := range slices.Clone(n.open) {
		n.tendOpen(now, s, isCrowded)
	}
	for len(n.waiting) > 0 && n.contact.Answers() {
		if s := n.waiting[0]; n.wantsOpening(now, s) && n.mayBeTried(s) {
			if !n.makeRoomFor(now, s) {
				break
			}
			n.openSite(ctx, now, s)
		}
		n.waiting = n.waiting[1:]
	}
	return len(n.open) > 0
}

// lineUp lists the sites that are closed and have work, in their turn.
func (n *Network) lineUp(now time.Time) (waiting []*site) {
	for _, s := range n.sites {
		switch {
		case s.isOpen():
		case !n.wantsOpening(now, s):
			s.standing.WaitingSince = time.Time{}
			s.dropPartsIfUnneeded(now)
		case s.presence == closed:
			if s.standing.WaitingSince.IsZero() {
				s.standing.WaitingSince = now
			}
			waiting = append(waiting, s)
		}
	}
	slices.SortFunc(waiting, func(a, b *site) int { return a.standing.Rank(now).Compare(b.standing.Rank(now)) })
	return waiting
}

func (n *Network) wantsOpening(now time.Time, s *site) bool {
	switch {
	case !s.isServed() || s.access != readable:
		return false
	case s.awaitsTry():
		return n.tryIsDue(now, s)
	}
	return s.hasBacklog || s.anyIsDue(now) || n.wantsSurveyWhileClosed(now, s)
}

// makeRoomFor closes, if it must, the site whose turn comes last. That one must not come before the one that waits.
func (n *Network) makeRoomFor(now time.Time, waiting *site) (hasRoom bool) {
	if waiting.awaitsTry() || n.countOpen() < n.mostOpen() {
		return true
	}
	last := waiting
	for _, s := range n.open {
		if !s.isAtWork() && !s.awaitsTry() && s.standing.Rank(now).After(last.standing.Rank(now)) {
			last = s
		}
	}
	if last == waiting {
		return false
	}
	// Where it seems to have run out of jobs, the lookout says whether that is so.
	last.hasBacklog = last.canStart(now) || !last.opening.hasStarted || last.parts.Surveyor().IsAboutToStart(now)
	n.closeSite(now, last)
	return true
}

func (n *Network) openSite(ctx context.Context, now time.Time, s *site) {
	p := n.partsOf(s)
	if !s.hasFreshPlanAt(now) {
		s.lapsePlan()
	}
	ctx, stop := context.WithCancel(ctx)
	seat := &schedule.Seat{Site: p.Site, Standing: &s.standing, Allowance: s.allowance}
	o := &opening{seat: seat, stop: stop, surveys: make(chan struct{}, 1), activeAt: now}
	s.move(wasOpened)
	s.opening, s.hasBacklog, n.open = o, false, append(n.open, s)
	n.config.Scheduler.Open(seat)
	n.besides.Go(func() {
		var readers sync.WaitGroup
		readers.Go(func() { p.Run(ctx) })
		n.keepSurveying(ctx, s, o)
		readers.Wait()

		n.mu.Lock()
		defer n.mu.Unlock()
		s.move(readersStopped)
	})
	n.surveyIfWanted(now, s)
}

func (n *Network) closeSite(now time.Time, s *site) {
	s.move(wasClosed)
	n.config.Scheduler.Close(s.opening.seat)
	s.opening.stop()
	s.opening, s.closedAt, s.sweepAt = nil, now, now.Add(sweepEvery)
	n.open = slices.DeleteFunc(n.open, func(other *site) bool { return other == s })
	s.lookAgain(now)
	pace.Wake(n.changed) // a flush may now be over
}

func (n *Network) tendOpen(now time.Time, s *site, isCrowded bool) {
	o := s.opening
	if refusal := s.parts.Contact().Refusal; refusal != nil && s.presence != surveying {
		n.noteSuspicion(now, s, fmt.Errorf("the database refuses the pool's statements: %w", refusal))
	}
	n.surveyIfWanted(now, s)
	if s.isAtWork() {
		return
	}
	if s.awaitsTry() && n.wantsSurvey(now, s) && s.isServed() {
		return // it waits a moment for its try
	}
	if !s.isServed() || s.isSetAside() {
		n.closeSite(now, s)
		return
	}
	if s.parts.Surveyor().IsAboutToStart(now) { // asked first, since a job that is held may be able to start a moment later
		o.activeAt = now
		return
	}
	if s.canStart(now) {
		return
	}
	if o.hasStarted {
		s.standing.EndSpell()
	}
	if n.hasNothingLeft(now, s, isCrowded) {
		if !o.hasStarted {
			s.waits = s.parts.Waits(now)
			n.park(now, s)
		}
		s.standing.EndSpell()
		n.closeSite(now, s)
	}
}

// hasNothingLeft is for a site that runs nothing and can start nothing.
func (n *Network) hasNothingLeft(now time.Time, s *site, isCrowded bool) bool {
	o := s.opening
	quietFor := now.Sub(o.activeAt)
	if n.config.Lasts && o.hasStarted && !isCrowded && quietFor < linger {
		return false
	}
	hasOutstayed := quietFor > patience || (isCrowded && quietFor > patienceInCrowd)
	return s.parts.Exhausted(now, o.activeAt) || (n.config.Lasts && hasOutstayed)
}

// park is for a site that was opened in vain. Its due jobs are paused, blocked, over a limit, or someone else's, which
// the lookout cannot tell. It is still opened at once for a newer one.
func (n *Network) park(now time.Time, s *site) {
	length := forGood
	if n.config.Lasts {
		length = max(shortestParking, time.Duration(n.countParked(now))*parkingPerSite)
	}
	s.parkedUntil = now.Add(length)
	for _, name := range n.wanted() {
		// Jobs are dated in whole seconds.
		s.mute(name, mute{before: s.opening.activeAt.Truncate(time.Second), until: s.parkedUntil})
	}
}

// unpark is for a site of which an orphan has been settled. That may be what its due jobs have waited for.
func (n *Network) unpark(now time.Time, siteID uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.sites[siteID]
	if s == nil {
		return
	}
	maps.DeleteFunc(s.mutes, func(name jobs.Source, _ mute) bool { return !s.lacks.Has(name) })
	s.parkedUntil = now
	s.lookAgain(now)
	if s.isOpen() {
		s.opening.activeAt = now
	}
}

// countParked leaves out the sites whose jobs another pool has taken since.
func (n *Network) countParked(now time.Time) (count int) {
	for _, s := range n.sites {
		if now.Before(s.parkedUntil) && s.hasDueJobs(now) {
			count++
		}
	}
	return count
}
