package doctor

import (
	"cmp"
	"fmt"
	"math"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
)

// checkSystemLimits takes a unit's in place of those of the shell that runs doctor.
func (e *Exam) checkSystemLimits() {
	s := e.Settings
	processes := capacity.NewProcesses("/", capacity.Children{Most: s.MaxWorkers, HaveGoHandlers: s.Child != ""})
	room, files := processes.Survey(), capacity.DescriptorLimit()
	if unit := e.service.Unit; unit != nil {
		room, files = processes.SurveyUnit(int(unit.TaskLimit), int(unit.ProcessLimit)), cmp.Or(int(unit.FileLimit), math.MaxInt32)
	}
	e.checkRoom("processes", room)
	e.checkRoom("descriptors", capacity.NewDescriptors(files, s.Listen != "", s.Bundle() > 1).Room(nil))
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
	// A PHP process has this much beside its heap. A fork shares the most of that with the template.
	newPHPSize, forkSize = 32 << 20, 8 << 20
)

// memoryNeeded is the rule for sizing a container.
func (e *Exam) memoryNeeded(hasSite bool, loaded footprint) int64 {
	s := e.Settings
	base, share, shares := parentSize+s.SystemHeadroom, s.MaxMemory+childSize, int64(s.MaxWorkers)
	if !hasSite {
		return base + shares*share
	}
	shares++ // for what comes and goes: a replacement, the parent's own PHP, processes booted ahead, or a template that has been replaced
	if loaded.template == 0 {
		return base + shares*(share+newPHPSize)
	}
	return base + loaded.template + shares*(share+forkSize)
}

func (e *Exam) checkMemory(hasSite bool, loaded footprint) {
	s := e.Settings
	if loaded.heap >= s.MaxMemory {
		e.note("worker memory", Warn, "the site loads to %d MB, so a worker is replaced after every job; raise QUEUETY_WORKER_MAX_MEMORY", loaded.heap>>20)
	}
	room := memory.NewReader("/").Read()
	if s.MemoryLimit > 0 {
		room = memory.Least(room, memory.UnderCap(s.MemoryLimit, 0))
	}
	need := e.memoryNeeded(hasSite, loaded)
	if unit := e.service.Unit; unit != nil && unit.MemoryLimit > 0 {
		if onlyTheUnitIsShort := unit.MemoryLimit < need && need <= room.Limit; onlyTheUnitIsShort {
			e.unitLimits = append(e.unitLimits, fmt.Sprintf("MemoryMax=%dM", need>>20+1))
		}
		room = memory.Least(room, memory.Headroom{Bytes: unit.MemoryLimit, Limit: unit.MemoryLimit, Source: unit.Name})
	}
	switch {
	case !room.Known():
		e.note("memory", Warn, "no limit can be read, so nothing guards memory; give --memory-limit")
	case need > room.Limit:
		e.note("memory", Warn, "%d workers need %d MB, and the limit is %d MB (%s), so the pool will stay smaller; raise the limit, or lower QUEUETY_WORKER_MAX_MEMORY",
			s.MaxWorkers, need>>20, room.Limit>>20, room.Source)
	default:
		e.note("memory", OK, "%d workers need %d MB; the limit is %d MB (%s), with %d MB free", s.MaxWorkers, need>>20, room.Limit>>20, room.Source, room.Bytes>>20)
	}
}
