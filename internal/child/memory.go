package child

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

const guardEvery = 20 * time.Millisecond

// guardMemory stands in for a parent that has died, or that knows of no job here: it ends the work once
// this child, with all that it has started, is larger than the ceiling. A ceiling of zero is none.
func guardMemory(work context.Context, end context.CancelCauseFunc, ceiling int64, why string) {
	if ceiling <= 0 {
		return
	}
	tick := time.NewTicker(guardEvery)
	defer tick.Stop()
	for work.Err() == nil {
		if used := proc.Total(proc.Trees()); used > ceiling {
			end(&jobs.Failure{Class: jobs.ClassMemory, Message: fmt.Sprintf(
				"%s: its worker used %d MB, and had room for %d MB", why, used>>20, ceiling>>20)})
		}
		<-tick.C
	}
}

// MemoryUsed is what the jobs so far have left the child using.
func (c *child) MemoryUsed() wire.Memory {
	if process := c.currentPHP(); process != nil {
		c.phpHeap = process.Condition().Heap
	}
	used := wire.Memory{Go: c.Memory.Current(), PHP: c.phpHeap}
	for _, residents := range c.residents {
		_, growth := residents.Memory()
		used.Growth = max(used.Growth, growth)
	}
	return used
}
