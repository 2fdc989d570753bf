package backlog

import (
	"math"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

const (
	// contention is how long after a lost race offers name other jobs to try.
	contention = 500 * time.Millisecond
	// longestPause is the most that jobs wait after a child has found their group or budget full.
	longestPause = 20 * time.Millisecond
)

// Take returns the next job that may start, or nil.
func (b *Backlog) Take(now time.Time, _ jobs.Source) *source.Offer {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.contact.Answers() {
		return nil
	}
	v := b.walk(now, 1)
	b.record(&v)
	if v.startable == 0 {
		// A reader with nothing to read would wake the pool in turn, and the two would spin.
		if v.incomplete && !v.awaitsProfile {
			pace.Wake(b.wake)
		}
		return nil
	}
	first := v.lane.entries[v.index]
	ticket := b.gate.Issue(first.Candidate, first.rate)
	offer := &source.Offer{Source: names.Queuety, IDs: []uint64{first.ID}, Handler: first.Handler, Boot: Boot, CancelSettles: true}
	if givenUp := b.gate.GivenUp(now); givenUp != nil {
		offer.Terms = Terms{GivenUp: givenUp}
	}
	f := &flight{Offer: offer, backlog: b, ticket: ticket, lane: v.lane}
	f.takeEstimate()
	offer.Bundler, b.flights[offer] = f, f
	if b.poolsCompete(now) && !b.gate.Limited(&first.Candidate) {
		// Other pools read the same ids. With the followers named, a lost race costs no round trip.
		for _, e := range v.lane.entries[v.index+1:] {
			if len(offer.IDs) == jobs.MaxOffer || !b.gate.MayStandIn(ticket, &e.Candidate) {
				break
			}
			offer.IDs = append(offer.IDs, e.ID)
		}
	}
	b.taken.take(first.ID)
	b.handOut(v.lane, first.ID)
	b.chargeShare(v.lane, 1)
	return offer
}

func (b *Backlog) poolsCompete(now time.Time) bool { return now.Sub(b.lostRaceAt) < contention }

// handOut takes a job out of its lane, and has the reader top the lanes up before they run dry.
func (b *Backlog) handOut(l *lane, id uint64) {
	l.remove(id)
	b.handedOut++
	if b.handedOut%(b.lowWater/2) == 0 {
		pace.Wake(b.wake)
	}
}

// Apply takes in a move of one of its offers.
func (b *Backlog) Apply(now time.Time, offer *source.Offer, move source.Move) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.flights[offer]
	// An offer that has been taken back has already given up its ticket and its job.
	holdsJob := move.From.HoldsJob()
	switch event := move.On.(type) {
	case source.Claimed:
		b.arriveAt(now, f, event.Job, holdsJob)
	case source.Deferred:
		b.noteDeferral(now, event.Deferral)
		if move.To == source.Closed {
			b.arriveAt(now, f, event.Job, holdsJob)
			b.putBack(now, f)
		}
	case source.Gone:
		b.lostRaceAt = now
		// It may only have been locked, as a unique job is by each transaction that finds it.
		b.requeued = appendFollowed(b.requeued, f.IDs[0])
		b.strikeFollowers(now, f, math.MaxUint64)
		if holdsJob {
			b.release(now, f)
		}
	case source.Declined:
		b.requeued = appendFollowed(b.requeued, f.IDs[0])
		if holdsJob {
			b.release(now, f)
		}
	case source.Overdue, source.Withdrawn:
		if holdsJob {
			b.putBack(now, f)
		}
	case source.Returned:
		b.gate.Return(f.ticket)
	case source.Settled:
		b.release(now, f)
	}
	if neverStarted := move.From.AwaitsAnswer() && move.To == source.Closed; neverStarted {
		b.chargeShare(f.lane, -1)
	}
	b.putBackFollowers(now, f)
	if move.To == source.Closed {
		delete(b.flights, offer)
	}
}

// arriveAt makes the offer stand for the job that its child has come to. Those before it were gone.
func (b *Backlog) arriveAt(now time.Time, f *flight, job jobs.Candidate, holdsJob bool) {
	first := f.IDs[0]
	if job.ID != first {
		b.lostRaceAt = now
	}
	b.strikeFollowers(now, f, job.ID)
	if !holdsJob {
		f.ticket = b.gate.Issue(job, jobtable.RateUnread)
		f.lane.remove(job.ID)
	} else {
		b.taken.letGo(now, first)
	}
	b.taken.take(job.ID)
	b.gate.Confirm(f.ticket, job)
	f.takeEstimate()
}

// strikeFollowers takes the offer's further jobs out of their lane, up to and with an id.
func (b *Backlog) strikeFollowers(now time.Time, f *flight, through uint64) {
	for _, id := range f.IDs[1:] {
		if id <= through {
			b.taken.sawGone(now, id)
			b.handOut(f.lane, id)
		}
	}
}

func (b *Backlog) release(now time.Time, f *flight) {
	b.gate.Return(f.ticket)
	b.taken.letGo(now, f.ticket.Job.ID)
}

// putBack releases a job that is still pending, and returns it to its place.
func (b *Backlog) putBack(now time.Time, f *flight) {
	b.release(now, f)
	e := entry{Candidate: f.ticket.Job, seen: now, counted: true}
	e.stream = f.lane.route(&e)
	f.lane.insert(e)
}

func (b *Backlog) noteDeferral(now time.Time, deferral *jobs.Deferral) {
	b.gate.Deferred(now, deferral, min(b.config.ProbeEvery, longestPause))
	b.config.Observer.Deferred(deferral.Reason)
	if deferral.Reason == jobs.RateLimited {
		pace.Wake(b.wake) // to read whose limit it was
	}
}
