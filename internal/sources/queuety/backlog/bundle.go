package backlog

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// This file adds followers to an offer: the jobs that are to be claimed in a bundle with its own. They need no
// tickets, since they are under no limit and run one at a time, and the backlog holds them only until the child has answered.

// plannedBundleTime is how long a bundle's jobs are expected to take at most. It leaves room for a busy machine.
const plannedBundleTime = jobs.BundleTime * 4 / 7

// AddFollowers makes an offer that has just been taken into one of up to most jobs, if quick ones are next in line. It returns their ids.
func (f *flight) AddFollowers(most int) (ids []uint64) {
	b := f.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	expected, isQuick := b.gate.MayBundle(f.ticket, &f.ticket.Job, 1)
	if !isQuick {
		return nil
	}
	most = min(most, b.shareOf(f.lane))
	next, _ := f.lane.find(f.IDs[0])
	for _, e := range f.lane.entries[next:] {
		position := len(f.followers) + 2
		takes, may := b.gate.MayBundle(f.ticket, &e.Candidate, position)
		expected += takes
		if !may || position > most || expected > plannedBundleTime {
			break
		}
		f.followers, ids = append(f.followers, e), append(ids, e.ID)
	}
	for _, id := range ids {
		b.taken.take(id)
		b.handOut(f.lane, id)
	}
	if len(ids) > 0 {
		f.IDs = f.IDs[:1]
		b.chargeShare(f.lane, len(ids))
	}
	return ids
}

// shareOf is the most of a lane's jobs that one child may take, so that as many are left for each of the others.
func (b *Backlog) shareOf(l *lane) int {
	if slices.ContainsFunc(l.streams, func(s *stream) bool { return s.more }) {
		return len(l.entries) + 1
	}
	return (len(l.entries) + 1) / b.maxChildren
}

// SortFollowers comes before the event that answers the offer, which puts back those that are neither bundled nor gone.
func (f *flight) SortFollowers(now time.Time, bundled, gone []uint64) {
	if len(f.followers) == 0 {
		return
	}
	b := f.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if hadToGoAlone := len(bundled) == 0 && len(gone) < len(f.followers); hadToGoAlone {
		b.gate.NotBundled(f.Handler)
	}
	if len(gone) > 0 {
		b.lostRaceAt = now
		b.chargeShare(f.lane, -len(gone))
	}
	for _, id := range gone {
		b.requeued = appendFollowed(b.requeued, id) // it may only have been locked
	}
	f.followers = slices.DeleteFunc(f.followers, func(e entry) bool {
		isOut := slices.Contains(bundled, e.ID) || slices.Contains(gone, e.ID)
		if isOut {
			b.taken.letGo(now, e.ID)
		}
		return isOut
	})
}

// putBackFollowers leaves out the one that the offer has come to stand for, if its own job was gone.
func (b *Backlog) putBackFollowers(now time.Time, f *flight) {
	for _, e := range f.followers {
		b.taken.letGo(now, e.ID)
		if e.ID != f.ticket.Job.ID {
			e.seen, e.stream = now, f.lane.route(&e)
			f.lane.insert(e)
		}
	}
	b.chargeShare(f.lane, -len(f.followers))
	f.followers = nil
}
