package hosting

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/parent/schedule"
)

// This file shares out the workers, and the places for pools. Package schedule says whose turn it is.

const (
	// bootPatience is how long a pool that is starting keeps its worker.
	bootPatience = 10 * time.Second
	// workerBytes is about what a pool with one worker takes, or a further worker may.
	workerBytes = 160 << 20
	// firstVisitDelay puts a site that may have no job behind those that are known to have one.
	firstVisitDelay = time.Minute
)

// mostPools has room, as a network has, for one with each worker and for those that are next.
func (h *host) mostPools() int { return 2*h.Workers + 4 }

// crowd is the sites that take part in one deal.
type crowd struct {
	// open has a pool each, and closed is in turn for one.
	open, closed []*site
	shares       []*schedule.Share
	// starting counts the pools that are, and slow those of them that have given their worker up.
	held, starting, slow, served int
}

func (h *host) deal(now time.Time) {
	c := h.gather(now)
	workers, places := h.Workers, h.mostPools()-len(c.open)
	affordable := int(h.room.Bytes/workerBytes) - c.starting
	memoryIsShort := h.room.Known() && affordable <= 0 && len(c.open) > 0
	if h.room.Known() {
		workers = max(min(workers, c.held+max(affordable, 0)), 1)
	}
	if memoryIsShort {
		places = 0
	}
	admitted := c.closed[:min(max(places, 0), len(c.closed))]
	for _, s := range admitted {
		if s.share.Wants = s.finishing() + 1; s.finishing() == 0 {
			c.shares = append(c.shares, &s.share)
		}
	}
	spare := min(max(h.Workers/4, 1), h.Workers-1, c.served-1)
	schedule.Deal(now, c.shares, workers, spare)

	for _, s := range admitted {
		if s.share.Granted > s.finishing() {
			h.beginVisit(now, s, link.Serve)
		}
	}
	h.makeRoom(now, c.open, c.closed[len(admitted):], memoryIsShort)
	for _, s := range slices.Concat(c.open, admitted) {
		if s.hasPool() {
			s.sendOrder(s.visit.order.Room)
			s.replaceIfLeaving()
		}
	}
}

// gather brings each site's share up to date.
func (h *host) gather(now time.Time) (c crowd) {
	unread := map[int]bool{}
	c.slow = h.count(func(s *site) bool { return s.hasPool() && s.visit.isSlow && !s.visit.hasStarted() })
	for _, s := range h.sites {
		unread[s.User.UID] = unread[s.User.UID] || (s.reading == nil && s.failure == nil && s.isServed())
	}
	for _, s := range h.sites {
		if s.isServed() {
			c.served++
		}
		s.share.Wants, s.share.Using = s.finishing(), s.finishing()
		switch {
		case s.hasPool() && !s.visit.isTry():
			c.open = append(c.open, s)
			h.weigh(now, s, &c)
		case s.visit == nil && !s.isInDoubt() && s.callsForPool(now) && s.finishing() < s.mostWorkers():
			// A new site waits until its owner's others have been read, since it may be a copy of one.
			if s.share.Granted = 0; s.known != nil || !unread[s.User.UID] {
				s.beginWaiting(now)
				c.closed = append(c.closed, s)
			}
		default:
			s.share.Granted = 0
		}
		if isInDeal := s.finishing() > 0 || (s.hasPool() && !s.visit.isTry()); isInDeal {
			c.shares, c.held = append(c.shares, &s.share), c.held+s.share.Held()
		}
	}
	slices.SortFunc(c.closed, func(a, b *site) int {
		return cmp.Or(a.share.Rank(now).Compare(b.share.Rank(now)), cmp.Compare(a.Path, b.Path))
	})
	return c
}

func (s *site) beginWaiting(now time.Time) {
	if !s.share.WaitingSince.IsZero() {
		return
	}
	if s.share.WaitingSince = now; s.known == nil {
		s.share.WaitingSince = now.Add(firstVisitDelay)
	}
}

// weigh adds what a site's pool wants and uses. Its word counts only up to the site's own maximum.
func (h *host) weigh(now time.Time, s *site, c *crowd) {
	v, share := s.visit, &s.share
	wants, using := v.report.Wants, v.mayRun
	switch {
	case v.isLeaving():
		wants, share.Granted = 0, 0
	case v.hasStarted() && wants == 0:
		share.WaitingSince = time.Time{}
	case v.hasStarted():
		s.beginWaiting(now)
	case v.isSlow:
		wants, share.Granted = 0, 0
	default:
		wants, using, share.StartedAt = 1, 1, now // its turn begins when it can run a job
		c.starting++
		if now.Sub(v.began) > bootPatience {
			h.takeSlowBootsWorker(v, c)
		}
	}
	share.Wants, share.Using = min(s.finishing()+wants, s.mostWorkers()), min(s.finishing()+using, s.mostWorkers())
}

// takeSlowBootsWorker lets only as many go on booting as leave places for the others. The rest are tried later, without a worker.
func (h *host) takeSlowBootsWorker(v *visit, c *crowd) {
	v.isSlow = true
	if c.slow++; c.slow > h.Workers {
		v.killedFor = fmt.Sprintf("it has not booted within %s, while too many others were as slow", bootPatience)
		go v.KillAll()
	}
}

// sendOrder sends one if it has any news.
func (s *site) sendOrder(room memory.Headroom) {
	v := s.visit
	next := v.order
	next.Workers, next.Leave, next.Room = max(s.share.Granted-s.finishing(), 0), v.isDismissed, room
	if next.Workers != v.order.Workers {
		next.Serial, v.mayRun = next.Serial+1, max(v.mayRun, v.order.Workers)
	}
	v.give(next)
}

func (v *visit) give(order link.Order) {
	if order != v.order {
		v.order = order
		v.Send(link.Down{Order: &order})
	}
}

// replaceIfLeaving keeps the long job of a pool that takes no others from delaying those.
func (s *site) replaceIfLeaving() {
	if v := s.visit; v.isLeaving() && v.report.Busy > 0 {
		s.former, s.visit, s.mustVisit = append(s.former, v), nil, true
		s.share.Granted = 0
	}
}

// makeRoom dismisses pools for the sites that have no place. While memory is short, an idle pool leaves in any case.
func (h *host) makeRoom(now time.Time, open, waiting []*site, memoryIsShort bool) {
	wanted := min(len(waiting), h.Workers)
	var idle, hadTurn, waitingPools []*site
	for _, s := range open {
		switch v := s.visit; {
		case v.isLeaving():
			if v.mayRun == 0 {
				wanted--
			}
		case v.mayRun > 0:
		case v.report.Phase == link.Idle:
			idle = append(idle, s)
		case v.report.Phase == link.Waiting:
			waitingPools = append(waitingPools, s)
		case s.share.HasHadTurn && len(waiting) > 0 && s.share.Rank(now).After(waiting[0].share.Rank(now)):
			hadTurn = append(hadTurn, s)
		}
	}
	// A pool that waits loses by leaving, so as many as there are workers may stay. The newest lose least.
	slices.SortFunc(waitingPools, func(a, b *site) int { return b.visit.began.Compare(a.visit.began) })
	mayStay := h.Workers
	if memoryIsShort {
		wanted, mayStay = max(wanted, len(idle)), 0
	}
	candidates := slices.Concat(idle, hadTurn, waitingPools[:max(len(waitingPools)-mayStay, 0)])
	for _, s := range candidates[:min(max(wanted, 0), len(candidates))] {
		s.dismiss()
	}
}
