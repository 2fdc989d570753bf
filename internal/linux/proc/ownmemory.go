package proc

import (
	"runtime/debug"
	"time"
)

const (
	// LargeGrowth is the growth during a job past which Go's free memory goes back to the system at once.
	LargeGrowth = 16 << 20

	// In tooShortToGrow a job can touch about a megabyte of new memory. Of such jobs, one is measured in each measureEvery.
	tooShortToGrow, measureEvery = 200 * time.Microsecond, 50 * time.Millisecond
)

// OwnMemory is a child's own resident size.
type OwnMemory struct {
	meter *Meter
	// fresh is the size before any job, and current as of the last Go job.
	fresh, current int64
	// readAt is when that was read, and resetAt when the meter's peak was reset, if that was since.
	readAt, resetAt time.Time
}

// NewOwnMemory measures nothing yet.
func NewOwnMemory() *OwnMemory { return &OwnMemory{meter: newMeter("self")} }

// MeasureFresh is called once, before any job.
func (m *OwnMemory) MeasureFresh() int64 {
	m.fresh, _ = m.meter.Read()
	m.current = m.fresh
	return m.fresh
}

// Current is the size that the jobs so far have left.
func (m *OwnMemory) Current() int64 { return m.current }

// BeforeProgram is called before a job's program is started, whose peak starts from ours at the fork.
func (m *OwnMemory) BeforeProgram() { m.meter.ResetPeak() }

// BeginJob and PeakOfJob spare the shortest jobs the meter, which would cost more than they do. What
// those have grown by is then counted with the next job that is measured.
func (m *OwnMemory) BeginJob(now time.Time) {
	if now.Sub(m.resetAt) > measureEvery {
		m.meter.ResetPeak()
		m.resetAt = now
	}
}

// Release gives Go's free memory back to the system.
func (m *OwnMemory) Release() {
	debug.FreeOSMemory()
	m.current, _ = m.meter.Read()
}

// PeakOfJob is the peak since the meter was reset, as a fresh child would have had it: without what earlier jobs have left.
func (m *OwnMemory) PeakOfJob(took time.Duration) int64 {
	if took < tooShortToGrow && time.Since(m.readAt) < measureEvery {
		return m.fresh
	}
	before := m.current
	m.readAt, m.resetAt = time.Now(), time.Time{}
	var peak int64
	m.current, peak = m.meter.Read()
	if m.current-before > LargeGrowth {
		m.Release()
	}
	return m.fresh + max(peak-before, 0)
}
