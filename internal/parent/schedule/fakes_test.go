package schedule

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// fakeSite has a number of jobs for each of its sources, and is their supply.
type fakeSite struct {
	serving jobs.Sources
	pending map[jobs.Source]int
	moves   []source.Move
	seat    *Seat

	maxChildren int
	child       *wire.Ready
	room        source.MemoryRoom
	// plans makes its supply a source.Planner.
	plans bool
}

type fakeSupply struct {
	source.Supply
	site *fakeSite
}

type fakePlanner struct {
	fakeSupply
	source.Planner
}

func (*fakeSite) IsHeldBack(jobs.Source) bool      { return false }
func (s *fakeSite) Serving() jobs.Sources          { return s.serving }
func (s *fakeSite) SetMaxChildren(most int)        { s.maxChildren = most }
func (s *fakeSite) SetChild(ready *wire.Ready)     { s.child = ready }
func (s *fakeSite) SetRoom(room source.MemoryRoom) { s.room = room }

func (s *fakeSite) SupplyOf(jobs.Source) source.Supply {
	if s.plans {
		return fakePlanner{fakeSupply: fakeSupply{site: s}}
	}
	return fakeSupply{site: s}
}

func (f fakeSupply) Startable(_ time.Time, name jobs.Source, limit int) int {
	return min(f.site.pending[name], limit)
}

func (f fakeSupply) Take(_ time.Time, name jobs.Source) *source.Offer {
	if f.site.pending[name] == 0 {
		return nil
	}
	f.site.pending[name]--
	return &source.Offer{Source: name, IDs: []uint64{1}}
}

func (f fakeSupply) Apply(_ time.Time, _ *source.Offer, move source.Move) {
	f.site.moves = append(f.site.moves, move)
}

// rig is a scheduler with a clock that the test moves.
type rig struct {
	*testing.T
	*Scheduler
	now       time.Time
	log       strings.Builder
	deferrals int
}

func (r *rig) Deferred(jobs.Reason) { r.deferrals++ }
func (r *rig) DatabaseError()       {}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, now: time.Unix(1e9, 0)}
	r.Scheduler = New(Config{MaxChildren: 4, Counters: r, Log: slog.New(slog.NewTextHandler(&r.log, nil))})
	return r
}

const endless = 1 << 30

// openSite has that many jobs of each of the sources.
func (r *rig) openSite(each int, serving ...jobs.Source) *fakeSite {
	s := &fakeSite{serving: serving, pending: map[jobs.Source]int{}}
	for _, name := range serving {
		s.pending[name] = each
	}
	s.seat = &Seat{Site: s, Standing: &Standing{WaitingSince: r.now}}
	r.Open(s.seat)
	return s
}

// start has a child claim the next job. after is the one that it has just run, if any.
func (r *rig) start(after *source.Offer) Pick {
	r.Helper()
	if after != nil {
		r.Resolve(r.now, after, source.Returned{})
	}
	pick := r.Take(r.now, after)
	if after != nil {
		r.Resolve(r.now, after, source.Settled{})
	}
	if pick.Offer == nil {
		r.Fatal("no job is offered")
	}
	r.Resolve(r.now, pick.Offer, source.Claimed{})
	return pick
}

// runOneChild has it run jobs of 10 ms for that long, and returns what it has run.
func (r *rig) runOneChild(length time.Duration, last *source.Offer) (picks []Pick) {
	r.Helper()
	for end := r.now.Add(length); r.now.Before(end); r.now = r.now.Add(10 * time.Millisecond) {
		pick := r.start(last)
		last, picks = pick.Offer, append(picks, pick)
	}
	return picks
}
