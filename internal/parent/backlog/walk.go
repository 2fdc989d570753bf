package backlog

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Every walk goes past the held jobs that are in hand, so their number is bounded in two ways.
const (
	// When one limit holds back splitAt jobs they get a stream of their own, while the lane has room for one.
	splitAt, maxStreams = 16, 64
	// Of the other held jobs, the first maxHeld are kept, or maxLongHeld of those that must wait for
	// longer than a rescan. The rest are passed over, and rescans come back to them.
	maxHeld, maxLongHeld = 8192, 256
)

// view is what a walk over the lanes found.
type view struct {
	startable int
	lane      *lane // of the first startable job
	index     int
	held      int  // how many held jobs tidy has left outside streams of their own
	unread    bool // it met something that must be read first
	hungry    []*stream
	unrated   []uint64         // jobs of which it must be read whose rate limit they have
	blocked   map[*stream]bool // reading more of these would only bring more held jobs
}

// heldJob is a job in a stream that also has jobs which its limit does not hold.
type heldJob struct {
	id     uint64
	stream *stream
	admission.Hold
}

// walk goes through the jobs in order until limit of them could start.
func (b *Backlog) walk(now time.Time, limit int) view {
	return b.walkNoting(now, limit, func(heldJob) {})
}

func (b *Backlog) walkNoting(now time.Time, limit int, note func(heldJob)) (v view) {
	plan := b.gate.Plan(now)
	for _, l := range b.lanes {
		for i := range l.entries {
			e := &l.entries[i]
			hold := plan.Admit(&e.Candidate, e.rate)
			if hold.Reason != "" && v.startable == 0 && !e.deferred {
				e.deferred = true
				b.observer.Deferred(hold.Reason)
			}
			switch {
			case hold == admission.Hold{}:
				v.startable++
				if v.startable == 1 {
					v.lane, v.index = l, i
				}
				if v.startable == limit {
					return v
				}
			case hold.Stop:
				v.unread = v.unread || hold.Reason == ""
				return v
			case hold.AskRate:
				v.unread = true
				if e.rate == sources.RateUnread {
					v.unrated = append(v.unrated, e.ID)
				}
			case e.stream.selects(hold.Filter):
				v.block(e.stream)
			default:
				note(heldJob{e.ID, e.stream, hold})
			}
		}
		for _, s := range l.streams {
			if s.more && !v.blocked[s] {
				v.hungry, v.unread = append(v.hungry, s), true
			}
		}
		if v.unread {
			return v // a later lane must not overtake what this one has yet to read
		}
	}
	return v
}

func (v *view) block(s *stream) {
	if v.blocked == nil {
		v.blocked = map[*stream]bool{}
	}
	v.blocked[s] = true
}

// tidy gets held jobs out of the way, and returns what a walk then finds.
func (r *reader) tidy(now time.Time) view {
	for {
		var held []heldJob
		v := r.walkNoting(now, r.lowWater, func(job heldJob) { held = append(held, job) })
		if !splitCrowd(held) {
			v.held = passOverSurplus(held)
			return v
		}
	}
}

// splitCrowd gives a stream to the first crowd of jobs that one limit holds, and reports whether there was one.
func splitCrowd(held []heldJob) bool {
	type crowd struct {
		stream *stream
		filter sources.Filter
	}
	sizes := map[crowd]int{}
	for _, job := range held {
		if len(job.stream.lane.streams) >= maxStreams {
			continue
		}
		key := crowd{job.stream, job.Filter}
		sizes[key]++
		if sizes[key] == splitAt {
			job.stream.split(job.Filter)
			return true
		}
	}
	return false
}

// passOverSurplus forgets the held jobs that are too many, and counts the rest.
func passOverSurplus(held []heldJob) int {
	surplus, lanes := map[uint64]bool{}, map[*lane]bool{}
	var kept, keptLong int
	for _, job := range held {
		long := job.Lasts > rescanEvery
		if kept == maxHeld || long && keptLong == maxLongHeld {
			surplus[job.id], lanes[job.stream.lane] = true, true
			continue
		}
		kept++
		if long {
			keptLong++
		}
	}
	for l := range lanes {
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return surplus[e.ID] })
	}
	return kept
}
