package doctor

import (
	"cmp"
	"fmt"
	"math"
	"time"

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
	e.checkRoom("processes", room, "TasksMax=infinity", "LimitNPROC=infinity")
	e.checkRoom("descriptors", capacity.NewDescriptors(files, s.Listen != "", s.Bundle() > 1).Room(nil), "LimitNOFILE=524288")
}

// checkRoom takes the lines of a unit that lift the limit.
func (e *Exam) checkRoom(check string, room capacity.Room, lift ...string) {
	switch wanted := e.Settings.MaxWorkers; {
	case room.Resource == "":
		e.note(check, OK, "no limit is visible")
	case room.Children < wanted:
		e.note(check, Warn, "there is room for %d of %d workers: %s; raise the limit", room.Children, wanted, room.Why)
		e.unitLimits = append(e.unitLimits, lift...)
	default:
		e.note(check, OK, "there is room for %d workers: %s", room.Children, room.Why)
	}
}

// checkStopTimeout is needed although a stopping pool asks for more time, since a daemon-reload makes systemd forget that.
func (e *Exam) checkStopTimeout() {
	const defaultTimeout, toSpare = time.Hour, 100 * time.Second
	s, unit := e.Settings, e.service.Unit
	if unit == nil || unit.StopTimeout == 0 {
		return
	}
	longest, isEndless := max(defaultTimeout, s.Timeout), false
	for _, rule := range s.Timeouts {
		longest, isEndless = max(longest, rule.Value), isEndless || rule.Value == 0
	}
	need := cmp.Or(s.DrainTimeout, longest+s.Timeout) + toSpare // the second is for its shutdown hooks
	line := fmt.Sprintf("TimeoutStopSec=%.0f", need.Seconds())
	if isEndless && s.DrainTimeout == 0 {
		need, line = math.MaxInt64, "TimeoutStopSec=infinity"
	}
	if need > unit.StopTimeout {
		e.note("stopping", Warn, "a job may run for longer than the unit's TimeoutStopSec of %.0f s, and could be killed in a stop", unit.StopTimeout.Seconds())
		e.unitLimits = append(e.unitLimits, line)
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
	base, share, shares := parentSize+s.SystemHeadroom, s.MaxMemory+childSize+loaded.residents, int64(s.MaxWorkers)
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
