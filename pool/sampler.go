package pool

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// Readings come often enough that growth at fastestGrowth bytes a second cannot use up the
// headroom between two of them, within these bounds.
const (
	fastestGrowth                   = 1 << 30
	quickestReading, slowestReading = 20 * time.Millisecond, 800 * time.Millisecond
	// While nothing of the pool's can grow, the bounds are these.
	quickestAtRest, slowestAtRest = time.Second, 5 * time.Second
)

// sampler says when memory is read. The loop owns it; only the reading itself is taken beside the loop.
type sampler struct {
	due *time.Timer
	// changed says that processes may have changed since the last reading began. An idle pool reads no process table.
	changed bool
	// measuring says that the reading under way, or else the last, does read it.
	measuring bool
	// wakesOnChange says that the next reading is further off than a change could wait for.
	wakesOnChange bool
}

// noteChange says that a process has come or gone, or is about to grow.
func (s *sampler) noteChange() {
	s.changed = true
	if s.wakesOnChange {
		s.wakesOnChange = false
		s.due.Reset(0)
	}
}

// schedule sets the time of the next reading. stillChanging says that something runs which may grow.
func (s *sampler) schedule(room memory.Headroom, stillChanging bool) {
	untilUsedUp := slowestReading
	if room.Known() {
		untilUsedUp = time.Duration(float64(room.Bytes) / fastestGrowth * float64(time.Second))
	}
	wait := min(max(untilUsedUp, quickestReading), slowestReading)
	if !s.measuring {
		wait = pace.UntilBeat(min(max(untilUsedUp, quickestAtRest), slowestAtRest).Truncate(time.Second))
	}
	s.due.Reset(wait)
	s.wakesOnChange = !s.measuring
	if s.changed {
		s.noteChange() // it came during the reading
	}
	s.changed = s.changed || stillChanging
}

func (p *Pool) beginReading() {
	s := &p.sampler
	s.measuring, s.changed, s.wakesOnChange = s.changed, false, false
	last, measureTrees := p.memory.last, s.measuring
	go func() { p.post(context.Background(), memoryRead{p.config.Memory.Read(last, measureTrees)}) }()
}
