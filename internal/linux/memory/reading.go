package memory

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// Reading is the pool's memory at one moment.
type Reading struct {
	Headroom
	// Trees is the resident size of each child of this process with its descendants, by pid.
	Trees   map[int]int64
	TakenAt time.Time
}

// Limits is what bounds the pool.
type Limits struct {
	// System reads the cgroups and the host. It is nil if those are not to be watched.
	System *Reader
	// Cap is the most that this process and its descendants may use, or zero.
	Cap int64
}

// Read takes a reading. Without measureTrees it keeps the trees of the last one, which spares it the process table.
func (l Limits) Read(last Reading, measureTrees bool) Reading {
	reading := Reading{Trees: last.Trees, TakenAt: time.Now()}
	if measureTrees {
		reading.Trees = proc.Trees()
	}
	if l.System != nil {
		reading.Headroom = l.System.Read()
	}
	if l.Cap > 0 {
		reading.Headroom = Least(reading.Headroom, UnderCap(l.Cap, proc.Total(reading.Trees)))
	}
	return reading
}

// UnderCap is the headroom that --memory-limit leaves.
func UnderCap(limit, used int64) Headroom {
	return Headroom{Bytes: max(limit-used, 0), Limit: limit, Source: "--memory-limit"}
}
