package runners

import (
	"runtime/debug"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

const (
	// largeGrowth is the growth during a job past which Go's free memory goes back to the system at once.
	largeGrowth = 16 << 20
	// largePayload is the same for a payload, of which a job makes several copies.
	largePayload = largeGrowth / 4

	// In tooShortToGrow a job can touch about a megabyte of new memory. Of such jobs, one is measured in each measureEvery.
	tooShortToGrow, measureEvery = 200 * time.Microsecond, 50 * time.Millisecond
)

// ownMemory is the child's own resident size.
type ownMemory struct {
	meter *proc.Meter
	// fresh is the size before any job, and current as of the last Go job.
	fresh, current int64
	// readAt is when that was read, and resetAt when the meter's peak was reset, if that was since.
	readAt, resetAt time.Time
}

// beginJob and peakOfJob spare the shortest jobs the meter, which would cost more than they do. What
// those have grown by is then counted with the next job that is measured.
func (m *ownMemory) beginJob(now time.Time) {
	if now.Sub(m.resetAt) > measureEvery {
		m.meter.ResetPeak()
		m.resetAt = now
	}
}

func (m *ownMemory) release() {
	debug.FreeOSMemory()
	m.current, _ = m.meter.Read()
}

// peakOfJob is the peak since the meter was reset, as a fresh child would have had it: without what earlier jobs have left.
func (m *ownMemory) peakOfJob(took time.Duration) int64 {
	if took < tooShortToGrow && time.Since(m.readAt) < measureEvery {
		return m.fresh
	}
	before := m.current
	m.readAt, m.resetAt = time.Now(), time.Time{}
	var peak int64
	m.current, peak = m.meter.Read()
	if m.current-before > largeGrowth {
		m.release()
	}
	return m.fresh + max(peak-before, 0)
}

// MeasureFresh is called once, before any job. It returns the resident size of the child and its PHP process together.
func (s *Set) MeasureFresh() (resident int64) {
	s.memory.fresh, _ = s.memory.meter.Read()
	s.memory.current = s.memory.fresh
	if s.PHP == nil {
		return s.memory.fresh
	}
	return s.memory.fresh + s.PHP.resident()
}

// Memory is what the jobs so far have left the child using.
func (s *Set) Memory() wire.Memory {
	memory := wire.Memory{Go: s.memory.current}
	if s.PHP != nil {
		memory.PHP = s.PHP.lastHeap()
	}
	return memory
}

// DropPayload frees a large payload that settling its job does not need.
func (s *Set) DropPayload(job *jobs.Job) {
	if len(job.Payload) > largePayload && !job.NeedsSite() {
		job.Payload = nil
		s.memory.release()
	}
}
