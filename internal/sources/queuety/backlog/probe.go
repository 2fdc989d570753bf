package backlog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

const (
	// An id that a probe skipped may belong to an open transaction, and is looked for this long.
	holeLifetime = 2 * time.Second
	maxHoles     = 256
	// longestProbeRest keeps one stalled probe from delaying the jobs that come after the stall.
	longestProbeRest = time.Second
)

// probe asks for what is new: rows above the frontier, ids that were missing below it, and what our own
// jobs have unblocked. With countOthers, it also counts what others are running.
func (r *reader) probe(ctx context.Context, countOthers bool) error {
	question, began := r.nextQuestion(countOthers)
	r.nextProbe = began.Add(r.config.ProbeEvery)

	var news jobtable.News
	var lastID uint64
	err := query(ctx, r.config.Timeout, func(ctx context.Context) (err error) {
		news, err = r.config.Finder.Probe(ctx, r.config.Queues, question)
		if err == nil && news.Overflow {
			lastID, err = r.config.Finder.LastID(ctx)
		}
		if err != nil {
			return err
		}
		return r.readPauses(ctx, news.Claimable)
	})
	if err != nil {
		return err
	}
	// A slow answer must still leave time for the other reads.
	rested := time.Now().Add(min(time.Since(began), longestProbeRest))
	if rested.After(r.nextProbe) {
		r.nextProbe = rested
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.advanceFrontier(news.Seen, began)
	r.keepAll(news.Claimable, began)
	if lastID > r.frontier {
		r.leaveToCursors(lastID)
	}
	others := slices.DeleteFunc(news.Processing, func(c jobs.Candidate) bool { return r.taken.outdates(c.ID, began) })
	r.gate.SetOthers(others, countOthers)
	r.strikeOff(others)
	if r.probed.Before(r.wantRescan) {
		pace.Wake(r.changed) // Exhausted waits for this
	}
	r.probed = began
	return nil
}

func (r *reader) nextQuestion(countOthers bool) (question jobtable.Probe, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	began = time.Now()
	maps.DeleteFunc(r.holes, func(_ uint64, since time.Time) bool { return began.Sub(since) > holeLifetime })
	question = jobtable.Probe{
		After: r.frontier, IDs: slices.AppendSeq(r.requeued, maps.Keys(r.holes)), Parents: r.completed, Limits: countOthers,
		// Where pools compete, what the others have taken since is struck off before it is offered.
		Processing: r.poolsCompete(began),
	}
	r.requeued, r.completed, r.wantProbe = nil, nil, false
	return question, began
}

// advanceFrontier moves the frontier to the highest id seen, and notes the ids that it has passed over.
func (r *reader) advanceFrontier(seen []uint64, now time.Time) {
	slices.Sort(seen)
	for _, id := range seen {
		delete(r.holes, id)
		if id <= r.frontier {
			continue
		}
		for hole := id - 1; hole > r.frontier && len(r.holes) < maxHoles; hole-- {
			r.holes[hole] = now
		}
		r.frontier = id
	}
}

// keepAll keeps the jobs that a probe has found, but for those that a cursor will come to.
func (r *reader) keepAll(byQueue [][]jobs.Candidate, began time.Time) {
	grown := map[*stream]bool{}
	for position, found := range byQueue {
		for _, c := range found {
			s := r.laneOf(position, &c).route(&entry{Candidate: c})
			if !s.willRead(c.ID) {
				r.keep(s, c, began)
				grown[s] = true
			}
		}
	}
	for s := range grown {
		s.trim(2 * r.page)
	}
}

// leaveToCursors moves the frontier past more new rows than a probe can read. Each stream reads its share as it needs it.
func (r *reader) leaveToCursors(lastID uint64) {
	for _, l := range r.lanes {
		for _, s := range l.streams {
			if !s.more {
				s.cursor, s.more = r.frontier, true
			}
		}
	}
	r.frontier = lastID
}

// strikeOff takes the jobs that others are running out of the lanes.
func (r *reader) strikeOff(others []jobs.Candidate) {
	if len(others) == 0 {
		return
	}
	elsewhere := make(map[uint64]bool, len(others))
	for _, c := range others {
		elsewhere[c.ID] = true
	}
	for _, l := range r.lanes {
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return elsewhere[e.ID] })
	}
}
