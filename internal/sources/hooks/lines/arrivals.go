package lines

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/holds"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file puts a hold on each job as it is stored, whether or not it is due. It outlasts a site's being closed.

// mostMarks bounds the actions of one arrival whose marks are read. Only a first look or an import finds so many.
const mostMarks = 1000

// arrivals has the hold of every job that has been seen.
type arrivals struct {
	ofEvents map[uint64]*holds.Hold
	// ofActions is in the order of their ids, since a backlog is too long to list.
	ofActions []actionRange
	// lookedAt is when the last poll of each source began that found all its jobs.
	lookedAt map[jobs.Source]time.Time
	// dueAt is when a new job was last found that was due already.
	dueAt time.Time
}

// actionRange is the actions after those of the range before, up to lastID.
type actionRange struct {
	lastID uint64
	hold   *holds.Hold
}

func (a *arrivals) lastActionID() uint64 {
	if len(a.ofActions) == 0 {
		return 0
	}
	return a.ofActions[len(a.ofActions)-1].lastID
}

// rangeOf is the position of the action's, or the length if it is newer than any.
func (a *arrivals) rangeOf(id uint64) int {
	position, _ := slices.BinarySearchFunc(a.ofActions, id, func(r actionRange, id uint64) int { return cmp.Compare(r.lastID, id) })
	return position
}

// holdOf is nil for a job that the next poll finds.
func (a *arrivals) holdOf(e entry) *holds.Hold {
	if e.event != nil {
		return a.ofEvents[e.id]
	}
	if position := a.rangeOf(e.id); position < len(a.ofActions) {
		return a.ofActions[position].hold
	}
	return nil
}

func (a *arrivals) stateOf(now time.Time, e entry) holds.State {
	if hold := a.holdOf(e); hold != nil {
		return hold.Of(now, e.id)
	}
	return holds.State{}
}

func (b *Lines) beginHold(since time.Time, marks map[uint64]holds.Mark) *holds.Hold {
	changed := func() {
		pace.Wake(b.config.Changed)
		pace.Wake(b.timesChanged)
	}
	return b.config.Holds.Begin(holds.Arrival{Since: since, Marks: marks, MarkOfAll: holds.MarkOfAll(b.prefix()), Changed: changed})
}

func (b *Lines) prefix() string { return b.config.Claims.DB.WordPress.Prefix }

// holdNewEvents needs the lock. An option that is behind lacks events which will be back, so those keep their holds.
func (b *Lines) holdNewEvents(p *poll, option cron.Option) {
	marks, isScheduled := map[uint64]holds.Mark{}, make(map[uint64]bool, len(option.Events))
	for _, event := range option.Events {
		isScheduled[event.ID] = true
		if b.arrivals.ofEvents[event.ID] != nil {
			continue
		}
		marks[event.ID] = holds.EventMark(b.prefix(), event.Key)
		if !event.Due.After(time.Now()) {
			b.arrivals.dueAt = p.began
		}
	}
	if !option.IsBehind {
		maps.DeleteFunc(b.arrivals.ofEvents, func(id uint64, _ *holds.Hold) bool { return !isScheduled[id] })
	}
	if len(marks) == 0 {
		return
	}
	hold := b.beginHold(b.arrivals.lookedAt[names.Cron], marks)
	for id := range marks {
		b.arrivals.ofEvents[id] = hold
	}
}

func (r *reader) holdNewActions(ctx context.Context, p *poll) error {
	r.mu.Lock()
	r.arrivals.forgetActions(p)
	known, since := r.arrivals.lastActionID(), r.arrivals.lookedAt[names.Actions]
	r.mu.Unlock()

	if p.lastID > known+1 && known > 0 {
		var count uint64
		err := r.query(ctx, func(ctx context.Context) (err error) {
			count, err = actions.CountBetween(ctx, r.config.Claims.DB, known, p.lastID)
			return err
		})
		if err != nil {
			return err
		}
		if mayBeUncommitted := count < p.lastID-known; mayBeUncommitted {
			since = time.Time{} // its request may have been quiet for long
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals.lookedAt[names.Actions] = p.began
	if p.lastID <= known {
		return nil
	}
	marks := map[uint64]holds.Mark{}
	for id := p.lastID; id > known && len(marks) < mostMarks; id-- {
		marks[id] = holds.ActionMark(r.prefix(), id)
	}
	r.arrivals.ofActions = append(r.arrivals.ofActions, actionRange{p.lastID, r.beginHold(since, marks)})
	if p.anyDue.Valid {
		r.arrivals.dueAt = p.began
	}
	return nil
}

// forgetActions drops the ids that may be given out again, and joins the old ranges.
func (a *arrivals) forgetActions(p *poll) {
	if last := a.rangeOf(p.lastID); last < len(a.ofActions) {
		a.ofActions = a.ofActions[:last+1]
		a.ofActions[last].lastID = p.lastID
	}
	// Whichever of them a process must have booted after, every process has.
	longAgo := p.began.Add(-2 * holds.Longest)
	for len(a.ofActions) > 1 && a.ofActions[1].hold.HasRunOut(longAgo) {
		a.ofActions = a.ofActions[1:]
	}
}

// Holds reports whether a due job waits for its request to end, or for a boot that it may share.
func (b *Lines) Holds(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.holdsAny(now)
}

func (b *Lines) holdsAny(now time.Time) bool {
	for _, l := range b.lines {
		for _, e := range l.entries {
			if e.isYetToCome(now) {
				break
			}
			if b.isAvailable(now, l, e) && !b.isAdmitted(now, e) {
				return true
			}
		}
	}
	return false
}

// isAdmitted reports whether a process is to be had in which the job sees all that was saved with it.
func (b *Lines) isAdmitted(now time.Time, e entry) bool {
	if e.id == hookjob.SweepID {
		return true
	}
	state := b.arrivals.stateOf(now, e)
	if state.StoredBy != 0 {
		_, isOursAndIdle := b.idleProcesses[state.StoredBy]
		return isOursAndIdle
	}
	return state.IsFree() && b.boots.admit(now, state.FreeSince)
}
