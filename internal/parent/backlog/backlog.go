// Package backlog knows which jobs are next. It reads the head of each queue without locks, at a cost
// that does not grow with the backlog, and hands the jobs out in order.
package backlog

import (
	"sync"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/store"
)

const (
	// maxFollowed is the most settled jobs that one probe follows up. A rescan finds what the rest unblock.
	maxFollowed = 8192
	// contention is how long after a lost race offers name other jobs to try.
	contention = 500 * time.Millisecond
)

// Backlog is the head of the pool's queues.
type Backlog struct {
	store    *store.Store
	settings *settings.Settings
	observer Observer
	log      *slog.Logger
	// lowWater is how many startable jobs are kept in hand, and page how many one read fetches.
	lowWater, page int
	changed, kick  chan struct{}

	mu       sync.Mutex
	gate     *admission.Gate
	lanes    []*lane // in the order that they are served
	taken    map[uint64]taking
	mark     uint64               // the highest id that a probe has accounted for
	holes    map[uint64]time.Time // ids below the mark that may yet be committed
	requeued []uint64             // jobs that we have made pending again
	parents  []uint64             // jobs that we have completed
	consumed int
	lostAt   time.Time

	wantProbe  bool
	wantRescan time.Time // a rescan that begins after this is due at once
	rescanned  time.Time // when the last complete rescan began
	contact    time.Time // since when the database has answered; zero while it does not
	refusal    error
}

// taking keeps a read that began before a job was settled from bringing it back.
type taking struct {
	holders int
	ended   time.Time
}

// Offer is a job for a child, with those to try if another pool has been quicker.
type Offer struct {
	*admission.Ticket
	IDs    []uint64
	lane   *lane
	closed bool
}

// New makes a backlog; Run fills it.
func New(queue *store.Store, s *settings.Settings, withSite bool, observer Observer, log *slog.Logger) *Backlog {
	b := &Backlog{
		store: queue, settings: s, observer: observer, log: log, gate: admission.New(s, withSite, log),
		lowWater: max(64, s.MaxWorkers), changed: make(chan struct{}, 1), kick: make(chan struct{}, 1),
		taken: map[uint64]taking{}, holes: map[uint64]time.Time{},
	}
	b.page = 2 * b.lowWater
	for _, name := range s.Queues {
		for level := sources.TopLevel; level >= sources.BottomLevel; level-- {
			b.lanes = append(b.lanes, newLane(name, level))
		}
	}
	return b
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Changed signals when there may be something new to take.
func (b *Backlog) Changed() <-chan struct{} { return b.changed }

// Contact is since when the database has answered without a break, or zero if it does not now.
func (b *Backlog) Contact() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.contact
}

// Refusal is the error with which the database refuses the pool's reads, or nil. While there is
// one, Contact is zero.
func (b *Backlog) Refusal() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refusal
}

// Admission lets the pool tell the gate what it has measured.
func (b *Backlog) Admission(tell func(*admission.Gate)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tell(b.gate)
}

// Startable counts the jobs that could start now, up to limit. known is false while the database is away.
func (b *Backlog) Startable(now time.Time, limit int) (count int, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contact.IsZero() || limit < 1 {
		return 0, !b.contact.IsZero()
	}
	return b.walk(now, limit).startable, true
}

// Exhausted reports whether a full look that began after since has found nothing that can start.
// If there has been none, it asks for one.
func (b *Backlog) Exhausted(now, since time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if v := b.walk(now, 1); v.startable > 0 || v.unread || b.contact.IsZero() {
		return false
	}
	if b.rescanned.Before(since) {
		b.wantRescan = since
		signal(b.kick)
		return false
	}
	return true
}

// Take returns the next job that may start, or nil. Every offer ends in Close.
func (b *Backlog) Take(now time.Time) *Offer {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contact.IsZero() {
		return nil
	}
	v := b.walk(now, 1)
	if v.startable == 0 {
		if v.unread {
			signal(b.kick)
		}
		return nil
	}
	first := v.lane.entries[v.index]
	offer := &Offer{Ticket: b.gate.Issue(first.Candidate, first.rate), IDs: []uint64{first.ID}, lane: v.lane}
	if now.Sub(b.lostAt) < contention && !b.gate.Limited(&first.Candidate) {
		// Other pools read the same ids. With the followers named, a lost race costs no round trip.
		for _, e := range v.lane.entries[v.index+1:] {
			if len(offer.IDs) == sources.MaxOffer || b.gate.Limited(&e.Candidate) || !b.gate.Alike(offer.Ticket, &e.Candidate) {
				break
			}
			offer.IDs = append(offer.IDs, e.ID)
		}
	}
	b.hold(first.ID)
	b.consume(v.lane, first.ID)
	return offer
}

func (b *Backlog) hold(id uint64) { b.taken[id] = taking{holders: b.taken[id].holders + 1} }

func (b *Backlog) letGo(now time.Time, id uint64) {
	b.taken[id] = taking{holders: max(b.taken[id].holders-1, 0), ended: now}
}

func (b *Backlog) consume(l *lane, id uint64) {
	l.remove(id)
	if b.consumed++; b.consumed%(b.lowWater/2) == 0 {
		signal(b.kick)
	}
}

// Answer records which of the offered jobs a child came to, or nil if all were gone. Those before it are gone too.
func (b *Backlog) Answer(now time.Time, offer *Offer, job *jobs.Candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if job == nil || job.ID != offer.ID {
		b.lostAt = now
	}
	for _, id := range offer.IDs[1:] {
		if job == nil || id <= job.ID {
			b.taken[id] = taking{holders: b.taken[id].holders, ended: now}
			b.consume(offer.lane, id)
		}
	}
	if job == nil {
		return
	}
	if offer.closed { // it had been taken back
		offer.Ticket, offer.closed = b.gate.Issue(*job, sources.RateUnread), false
		offer.lane.remove(job.ID)
	} else {
		b.letGo(now, offer.ID)
	}
	b.hold(job.ID)
	b.gate.Confirm(offer.Ticket, *job)
}

// Vacate frees a job's place under its limits as soon as its handler has returned, so that the
// commit which settles it can claim the next.
func (b *Backlog) Vacate(offer *Offer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.Return(offer.Ticket)
}

// Close ends an offer. With putBack, its job is still pending and returns to its place.
func (b *Backlog) Close(now time.Time, offer *Offer, putBack bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if offer.closed {
		return
	}
	offer.closed = true
	b.gate.Return(offer.Ticket)
	b.letGo(now, offer.ID)
	if putBack {
		e := entry{Candidate: offer.Candidate, seen: now, deferred: true}
		e.stream = offer.lane.streams[0].route(&e)
		offer.lane.insert(e)
	}
}

// Refused records that a child deferred a job.
func (b *Backlog) Refused(now time.Time, deferral *jobs.Deferral) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.Refused(now, deferral, min(b.probeInterval(), 20*time.Millisecond))
	b.observer.Deferred(deferral.Reason)
	if deferral.Reason == jobs.RateLimited {
		signal(b.kick) // to read whose limit it was
	}
}

// Follow has the next probe look for what a settled job has made claimable; with hurry, that is now.
func (b *Backlog) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.Observe(now, finished)
	if list := &b.parents; finished.Outcome != jobs.Buried {
		if finished.Outcome != jobs.Completed {
			list = &b.requeued
		}
		if len(*list) < maxFollowed {
			*list = append(*list, finished.Job.ID)
		}
	}
	if hurry {
		b.wantProbe = true
		signal(b.kick)
	}
}
