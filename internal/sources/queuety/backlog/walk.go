package backlog

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// view is what a walk over the lanes saw.
type view struct {
	plan *admission.Plan

	startable int
	// lane and index are where the first startable job is.
	lane  *lane
	index int

	// incomplete says that the walk met something which must be read before it could go on.
	incomplete bool
	// awaitsProfile says that it ended at the one thing which is not the reader's to read.
	awaitsProfile bool
	toRefill      []*stream
	unrated       []uint64 // jobs of which it must be read whose rate limit they have

	// passed is the held jobs ahead of the first startable one that the metrics do not have yet.
	passed []passedJob
	// held is the held jobs whose streams also have jobs that their limit does not hold.
	// There may be thousands, so they are listed only with listHeld.
	held     []heldJob
	listHeld bool
	// allHeld is the streams of which reading more would only bring more held jobs.
	allHeld []*stream
}

type passedJob struct {
	entry  *entry
	reason jobs.Reason
}

type heldJob struct {
	id     uint64
	stream *stream
	// filter and lasts are those of its admission.Decision.
	filter jobtable.Filter
	lasts  time.Duration
}

// walk goes through the jobs in order until limit of them could start. It changes nothing, and its
// view holds only until the lanes change.
func (b *Backlog) walk(now time.Time, limit int) view {
	return b.walkWith(view{plan: b.gate.Plan(now)}, limit)
}

func (b *Backlog) walkWith(v view, limit int) view {
	for _, l := range b.order {
		for i := range l.entries {
			goOn := v.visit(l, i)
			if !goOn || v.startable == limit {
				return v
			}
		}
		for _, s := range l.streams {
			if s.more && !slices.Contains(v.allHeld, s) {
				v.toRefill, v.incomplete = append(v.toRefill, s), true
			}
		}
		if v.incomplete {
			return v // a later lane must not overtake what this one has yet to read
		}
	}
	return v
}

// visit adds one job to the view, and reports whether those behind it may start.
func (v *view) visit(l *lane, index int) (goOn bool) {
	e := &l.entries[index]
	decision := v.plan.Admit(&e.Candidate, e.rate)
	missesItsTurn := decision.Reason != "" && v.startable == 0
	if missesItsTurn && !e.counted {
		v.passed = append(v.passed, passedJob{e, decision.Reason})
	}
	switch decision.Verdict {
	case admission.Start:
		if v.startable == 0 {
			v.lane, v.index = l, index
		}
		v.startable++
	case admission.Hold:
		v.noteHeld(e, decision)
	case admission.HoldAll:
		return false
	case admission.AwaitCount, admission.AwaitProfile:
		v.incomplete, v.awaitsProfile = true, decision.Verdict == admission.AwaitProfile
		return false
	case admission.AwaitRateOrigin:
		v.incomplete = true
		if e.rate == jobtable.RateUnread {
			v.unrated = append(v.unrated, e.ID)
		}
	}
	return true
}

func (v *view) noteHeld(e *entry, decision admission.Decision) {
	if e.stream.selects(decision.Filter) {
		if !slices.Contains(v.allHeld, e.stream) {
			v.allHeld = append(v.allHeld, e.stream)
		}
	} else if v.listHeld {
		v.held = append(v.held, heldJob{id: e.ID, stream: e.stream, filter: decision.Filter, lasts: decision.Lasts})
	}
}

// record acts on what a walk has seen: it counts each job's deferral once, and tells the gate.
func (b *Backlog) record(v *view) {
	for _, job := range v.passed {
		job.entry.counted = true
		b.config.Observer.Deferred(job.reason)
	}
	b.gate.Record(v.plan)
}
