package doctor

import (
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/parent/capacity"
)

func (e *Exam) checkSystemLimits() {
	e.checkRoom("processes", capacity.NewProcesses("/", capacity.Children{Most: e.Settings.MaxWorkers, HaveGoHandlers: e.Settings.Child != ""}).Survey())
	e.checkRoom("descriptors", capacity.NewDescriptors(e.Settings.Listen != "").Room(nil))
}

func (e *Exam) checkRoom(check string, room capacity.Room) {
	switch wanted := e.Settings.MaxWorkers; {
	case room.Resource == "":
		e.note(check, OK, "no limit is visible")
	case room.Children < wanted:
		e.note(check, Warn, "there is room for %d of %d workers: %s; raise the limit", room.Children, wanted, room.Why)
	default:
		e.note(check, OK, "there is room for %d workers: %s", room.Children, room.Why)
	}
}

// What a pool uses besides its children's allowance, as docs/resources.md has it.
const (
	parentSize = 32 << 20
	childSize  = 16 << 20
	phpSize    = 32 << 20
)

func (e *Exam) checkMemory(hasSite bool, heap int64) {
	s := e.Settings
	if heap >= s.MaxMemory {
		e.note("worker memory", Warn, "the site loads to %d MB, so a worker is replaced after every job; raise QUEUETY_WORKER_MAX_MEMORY", heap>>20)
	}
	room := memory.NewReader("/").Read()
	if s.MemoryLimit > 0 {
		room = memory.Least(room, memory.UnderCap(s.MemoryLimit, 0))
	}
	share, spare := s.MaxMemory+childSize, int64(0)
	if hasSite {
		share += phpSize
		spare = share // the parent's own PHP, or a replacement that is warming up
	}
	switch need := parentSize + s.SystemHeadroom + spare + int64(s.MaxWorkers)*share; {
	case !room.Known():
		e.note("memory", Warn, "no limit can be read, so nothing guards memory; give --memory-limit")
	case need > room.Limit:
		e.note("memory", Warn, "%d workers need %d MB, and the limit is %d MB (%s), so the pool will stay smaller; raise the limit, or lower QUEUETY_WORKER_MAX_MEMORY",
			s.MaxWorkers, need>>20, room.Limit>>20, room.Source)
	default:
		e.note("memory", OK, "%d workers need %d MB; the limit is %d MB (%s), with %d MB free", s.MaxWorkers, need>>20, room.Limit>>20, room.Source, room.Bytes>>20)
	}
}
