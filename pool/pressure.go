package pool

import (
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

func (p *Pool) onReading(now time.Time, reading memory.Reading) {
	m := &p.memory
	wasUnderPressure := m.underPressure(now)
	m.take(now, reading)
	allIdle := p.count((*child).free) == len(p.children)
	p.sampler.schedule(reading.Headroom, !allIdle || p.config.Background.Working())
	p.tellBacklogOfRoom()
	if !m.short() {
		return
	}

	if !wasUnderPressure {
		p.config.Log.Warn("memory is short: no job starts beside another, and idle workers are retired",
			"headroom_mb", reading.Bytes>>20, "source", reading.Source)
	}
	for _, c := range p.children {
		if c.idle() && p.count((*child).serving) > 1 {
			c.retire(now, reasonPressure)
		}
	}
	if m.runningOut() {
		p.endLargest()
	}
}

func (p *Pool) tellBacklogOfRoom() {
	m := &p.memory
	room := source.MemoryRoom{Bytes: m.last.Bytes - m.Reserve, Known: m.last.Known(), Grown: map[*source.Offer]int64{}}
	for _, c := range p.children {
		if c.running() && m.last.TakenAt.After(c.job.startedAt) {
			room.Grown[c.job.offer] = m.growthOf(c)
		}
	}
	p.config.Backlog.SetRoom(room)
}

// endLargest ends whatever uses most: a job, or a chore or a callback that the parent runs.
func (p *Pool) endLargest() {
	m := &p.memory
	oneIsEnding := p.count(func(c *child) bool { return c.running() && c.beingCutShort() }) > 0
	if oneIsEnding {
		return
	}
	largest, used := p.largestRunning()
	endedOurOwn := p.endOwnPHPLargerThan(used)
	if !endedOurOwn && largest == nil {
		return
	}
	m.headroomBeforeFall = m.last.Bytes // it takes a further fall to end another
	if endedOurOwn {
		return
	}
	failure := &jobs.Failure{
		Class: jobs.ClassMemory, MemoryPeakKB: (largest.job.offer.Baseline + max(used-largest.fresh.Resident, 0)) >> 10,
		Message: fmt.Sprintf("ended to keep the pool from running out of memory: its worker used %d MB of a share of %d MB, with %d MB left under %s",
			used>>20, m.share()>>20, m.last.Bytes>>20, m.last.Source),
	}
	p.config.Log.Error("ending the largest job", "source", largest.job.Source.Name(), "job", largest.job.ID, "handler", largest.job.Handler, "why", failure.Message)
	largest.endJob(failure)
}

// largestRunning is nil if no job runs. An update counts only if it is the last, since a site that has one cut short may not load again.
func (p *Pool) largestRunning() (largest *child, used int64) {
	sparesUpdates := p.count(func(c *child) bool { return c.running() && !c.updating() }) > 0
	for _, c := range p.children {
		if sparesUpdates && c.updating() {
			continue
		}
		size := p.memory.sizeOf(c)
		isLarger := largest == nil || size > used
		if c.running() && isLarger {
			largest, used = c, size
		}
	}
	return largest, used
}

func (p *Pool) endOwnPHPLargerThan(size int64) (ended bool) {
	reading := p.memory.last
	for pid, used := range reading.Trees {
		if used <= size {
			continue
		}
		ended = p.config.Background.EndPHP(pid, &jobs.Failure{Class: jobs.ClassMemory, Message: fmt.Sprintf(
			"ended to keep the pool from running out of memory: its PHP used %d MB, with %d MB left under %s", used>>20, reading.Bytes>>20, reading.Source)})
		if ended {
			return true
		}
	}
	return false
}

// checkMemoryForChild asks the scaler whether there is room for one more child, and logs a refusal once.
func (p *Pool) checkMemoryForChild(now time.Time) (fits bool) {
	m := &p.memory
	if !m.last.Known() || len(p.children) == 0 {
		return true
	}
	state := m.forScaler(p.children)
	missing := p.config.Size.Shortfall(state)
	if missing == 0 && !m.underPressure(now) {
		return true
	}
	oneWillMakeRoom := p.count((*child).retiring) > 0
	if !m.refusing && !oneWillMakeRoom {
		m.refusing = true
		p.config.Observer.SpawnRefused("memory")
		p.config.Log.Warn("not enough memory for another worker", "workers", len(p.children), "short_mb", missing>>20,
			"headroom_mb", m.last.Bytes>>20, "share_mb", state.Share>>20, "limit_mb", m.last.Limit>>20, "source", m.last.Source)
	}
	return false
}
