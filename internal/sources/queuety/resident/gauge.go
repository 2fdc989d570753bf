package resident

import (
	"cmp"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// descendantsEvery spares quick jobs a read of the whole process table.
const descendantsEvery = time.Second

// gauge measures a process with its descendants, one of which does the work if the handler is a wrapper script.
type gauge struct {
	process *proc.Process
	meter   *proc.Meter
	// descendants is as of descendantsAt.
	descendants   []int
	descendantsAt time.Time
	// size is that of them all, as last read.
	size int64
	// settled is the size after its first job, which may load all that it needs.
	settled int64
}

func newGauge(process *proc.Process) gauge { return gauge{process: process, meter: process.Meter()} }

// growth is what its later jobs have left.
func (g *gauge) growth() int64 {
	if g.settled == 0 {
		return 0
	}
	return max(g.size-g.settled, 0)
}

// read returns the most that has been added since the last read.
func (g *gauge) read() (added int64) {
	if g.settled == 0 || time.Since(g.descendantsAt) > descendantsEvery {
		g.descendants, g.descendantsAt = g.process.Descendants(), time.Now()
	}
	var ofDescendants int64
	for _, pid := range g.descendants {
		ofDescendants += proc.Resident(pid)
	}
	own, peak := g.meter.Read()
	if peak > own {
		g.meter.ResetPeak()
	}
	added = max(peak+ofDescendants-g.size, 0)
	g.size = own + ofDescendants
	return added
}

// afterJob returns the most that the job has added. What the process had before is no need of the job's.
func (g *gauge) afterJob() (added int64) {
	added = g.read()
	g.settled = cmp.Or(g.settled, g.size)
	return added
}
