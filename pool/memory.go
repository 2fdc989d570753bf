package pool

import (
	"cmp"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/scaler"
)

const (
	// leastMargin is the headroom at which a job is ended, however small the reserve is set.
	leastMargin = 8 << 20
	// leastFall is by how much the headroom must have fallen for that. A pool that merely stays near its limit ends no job.
	leastFall = 1 << 20
	// pressureLasts keeps a pool that has just retired children for memory from spawning them again.
	pressureLasts = 3 * time.Second
	// Until a child has been measured, it is taken to use this much beside its PHP.
	guessedChild = 12 << 20
)

// memoryGuard is what the loop knows of memory, and the arithmetic on it. What the loop does about it is in pressure.go.
type memoryGuard struct {
	MemoryConfig

	last memory.Reading
	// fresh is what the last child to start has said of itself.
	fresh wire.Ready
	// shortAt is when a reading last showed memory short, and headroomBeforeFall the headroom that a fall is measured from.
	shortAt            time.Time
	headroomBeforeFall int64
	// refusing says that a child is wanted and does not fit, and that this has been logged.
	refusing bool
}

// take records a reading.
func (m *memoryGuard) take(now time.Time, reading memory.Reading) {
	m.last = reading
	if m.short() {
		m.shortAt, m.headroomBeforeFall = now, max(m.headroomBeforeFall, reading.Bytes)
	} else {
		m.headroomBeforeFall = reading.Bytes
	}
}

// short says that the last reading has less headroom than must stay free.
func (m *memoryGuard) short() bool {
	return m.last.Known() && m.last.Bytes < max(m.Reserve, leastMargin)
}

// underPressure says that memory is short, or was a moment ago.
func (m *memoryGuard) underPressure(now time.Time) bool { return now.Sub(m.shortAt) < pressureLasts }

// hasRoomFor reports whether that many more fresh children would leave the reserve free.
func (m *memoryGuard) hasRoomFor(now time.Time, children int) bool {
	fits := !m.underPressure(now) && m.last.Bytes-m.Reserve > int64(children)*m.fresh.Resident
	return fits || !m.last.Known()
}

// margin is the headroom under which a job is ended.
func (m *memoryGuard) margin() int64 { return max(m.Reserve/2, leastMargin) }

// runningOut says that a job must be ended, before the kernel ends them all.
func (m *memoryGuard) runningOut() bool {
	return m.last.Bytes < m.margin() && m.last.Bytes < m.headroomBeforeFall-leastFall
}

// sizeOf is the resident size of a child with its descendants, as last measured.
func (m *memoryGuard) sizeOf(c *child) int64 { return m.last.Trees[c.process.pid()] }

// growthOf is how much a running job has added to its child.
func (m *memoryGuard) growthOf(c *child) int64 {
	return max(m.sizeOf(c)-max(c.job.sizeBefore, c.fresh.Resident), 0)
}

// ceiling is the size that a child must hold its job to if we die, or zero if memory is not watched.
func (m *memoryGuard) ceiling(c *child) int64 {
	if !m.last.Known() {
		return 0
	}
	return max(m.sizeOf(c), c.fresh.Resident) + max(m.last.Bytes-m.margin(), leastMargin)
}

func (m *memoryGuard) guess() int64 { return guessedChild + m.SiteSize }

// share is what one child may grow to: its limit, and what it uses besides PHP's heap.
func (m *memoryGuard) share() int64 {
	overhead := max(m.fresh.Resident-m.fresh.Memory.PHP, 0)
	return m.MaxPerChild + cmp.Or(overhead, max(m.guess()-m.SiteHeap, guessedChild))
}

// tooFull reports whether a job's usual peak fits a fresh child and not this one.
func (m *memoryGuard) tooFull(c *child, job source.Estimate) bool {
	mayUse := m.MaxPerChild - m.JobHeadroom - job.Need
	return job.Need > 0 && job.Kind.PartOf(c.memory) > mayUse && job.Kind.PartOf(c.fresh.Memory) <= mayUse
}

// forScaler is what the scaler judges one more child by.
func (m *memoryGuard) forScaler(children []*child) scaler.Memory {
	state := scaler.Memory{Headroom: m.last.Bytes, Reserve: m.Reserve, Share: m.share(), Fresh: cmp.Or(m.fresh.Resident, m.guess())}
	for _, c := range children {
		used := m.sizeOf(c)
		if c.booting() || m.last.TakenAt.Before(c.readyAt) {
			// The reading has part of it at most: set that aside, and count the child as yet to come.
			state.Headroom, used = state.Headroom+used, 0
		}
		state.Children = append(state.Children, used)
	}
	return state
}
