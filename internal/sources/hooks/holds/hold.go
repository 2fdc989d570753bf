// Package holds keeps a new action or event back until the request that stored it has ended.
//
// A request has one connection to the database, which closes when it ends, and an account sees its own connections. So a hold
// waits for those that may have stored the job. The pools' processes and the companion say exactly which jobs they have stored: see marks.go.
package holds

import (
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

const (
	// Longest is how long a job is held at most.
	Longest = time.Minute
	// Blind is how long it is held where the end of a request cannot be seen.
	Blind = 3 * time.Second
	// persistentAfter is the age from which a connection is taken for a daemon's or a persistent one, whose requests cannot be told apart.
	persistentAfter = 10 * time.Minute
	// idleSlack allows for the process list counting whole seconds, on MySQL from the start of the last statement.
	idleSlack = 2 * time.Second
)

// Arrival is jobs of one site and source that have been found together.
type Arrival struct {
	// Since is a time before any of them was stored.
	Since time.Time
	// Marks has the name of each job's mark, by the job's id.
	Marks map[uint64]Mark
	// MarkOfAll is the site's.
	MarkOfAll Mark
	// Changed is called when a job's State may have changed. It must not block.
	Changed func()
}

// Hold is on the jobs of one Arrival. Watch.mu guards it.
type Hold struct {
	watch   *Watch
	arrival Arrival
	began   time.Time

	// awaited has the connections that may have stored the jobs, each with the time at which it stops counting. It is nil until the first look.
	awaited map[uint64]time.Time
	// endedAt is when none of them counted any more.
	endedAt time.Time
	// storers has the connection that holds a job's mark, and unmarkedAt when that has gone.
	storers    map[uint64]uint64
	unmarkedAt map[uint64]time.Time
	// isInTheWay says that it has kept back a job that is due.
	isInTheWay bool
}

// State is that of one job. The zero value is a job that is held.
type State struct {
	// FreeSince is a time by which whatever stored the job had ended.
	FreeSince time.Time
	// StoredBy is the connection that has stored the job, if that is known and has not ended.
	StoredBy uint64
}

// IsFree reports whether the job may start.
func (s State) IsFree() bool { return !s.FreeSince.IsZero() }

// Of returns the state of one of its jobs that is due. From the first that is held, the Watch looks often.
func (h *Hold) Of(now time.Time, job uint64) State {
	h.watch.mu.Lock()
	defer h.watch.mu.Unlock()
	state := State{FreeSince: h.endedAt}
	if storer := h.storers[job]; storer != 0 {
		state = State{StoredBy: storer}
	} else if at, wasMarked := h.unmarkedAt[job]; wasMarked {
		state = State{FreeSince: at}
	}
	if !state.IsFree() && h.HasRunOut(now) {
		return State{FreeSince: h.began.Add(Longest)}
	}
	if !state.IsFree() && !h.isInTheWay {
		h.isInTheWay = true
		pace.Wake(h.watch.wake)
	}
	return state
}

// Awaited lists the first connections that one of its jobs waits for. A nil hold has none.
func (h *Hold) Awaited(job uint64) []uint64 {
	if h == nil {
		return nil
	}
	h.watch.mu.Lock()
	defer h.watch.mu.Unlock()
	if storer := h.storers[job]; storer != 0 {
		return []uint64{storer}
	}
	const mostListed = 5
	seen := slices.DeleteFunc(slices.Sorted(maps.Keys(h.awaited)), func(id uint64) bool { return id == unseen })
	return seen[:min(len(seen), mostListed)]
}

// HasRunOut reports whether it has lasted for as long as any may.
func (h *Hold) HasRunOut(now time.Time) bool { return now.Sub(h.began) >= Longest }

func (h *Hold) isOver(now time.Time) bool {
	allAreFree := !h.endedAt.IsZero() && len(h.storers) == 0
	return h.HasRunOut(now) || allAreFree
}

// stillAwaited is awaited as of a list. It changes nothing, since the marks may yet fail to be read.
func (h *Hold) stillAwaited(list connections) map[uint64]time.Time {
	awaited := maps.Clone(h.awaited)
	if awaited == nil {
		awaited = h.suspects(list)
	}
	maps.DeleteFunc(awaited, func(id uint64, until time.Time) bool {
		_, isOpen := list.requests[id]
		hasClosed := !isOpen && id != unseen
		return !list.at.Before(until) || hasClosed
	})
	return awaited
}

// unseen stands for the connections that a blind list lacks.
const unseen = 0

// suspects is the connections that have sent a statement since the jobs can have been stored.
func (h *Hold) suspects(list connections) map[uint64]time.Time {
	suspects := map[uint64]time.Time{}
	if list.isBlind {
		suspects[unseen] = h.began.Add(Blind)
	}
	for id, request := range list.requests {
		switch {
		case request.activeAt.Add(idleSlack).Before(h.arrival.Since):
		case list.at.Sub(request.knownSince) >= persistentAfter:
			suspects[id] = h.began.Add(Blind)
		default:
			suspects[id] = request.activeAt.Add(Longest)
		}
	}
	return suspects
}

// marksToRead is all of them at the first look, and again before the others are freed, since a connection marks an action only after it has stored it.
func (h *Hold) marksToRead(awaited map[uint64]time.Time) (marks []Mark) {
	mayEnd := h.endedAt.IsZero() && len(awaited) == 0
	readsAll := h.awaited == nil || mayEnd
	for job, mark := range h.arrival.Marks {
		if readsAll || h.storers[job] != 0 {
			marks = append(marks, mark)
		}
	}
	if mayEnd {
		marks = append(marks, h.arrival.MarkOfAll)
	}
	return marks
}

// update takes in a look, and reports whether any job's State has changed.
func (h *Hold) update(now time.Time, awaited map[uint64]time.Time, holders map[Mark]uint64) (changed bool) {
	h.awaited = awaited
	for job, mark := range h.arrival.Marks {
		holder := holders[mark]
		if holder == h.storers[job] {
			continue
		}
		changed = true
		if holder != 0 {
			h.storers[job] = holder
		} else {
			delete(h.storers, job)
			h.unmarkedAt[job] = now
		}
	}
	if h.endedAt.IsZero() && len(awaited) == 0 && holders[h.arrival.MarkOfAll] == 0 {
		h.endedAt, changed = now, true
	}
	return changed
}
