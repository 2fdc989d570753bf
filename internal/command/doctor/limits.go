package doctor

import (
	"github.com/queuety-pool/queuety-pool/internal/parent/capacity"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
)

func (e *Exam) checkSystemLimits() {
	e.checkRoom("processes", capacity.NewProcesses("/", e.Settings).Survey())
	e.checkRoom("descriptors", capacity.NewDescriptors(e.Settings.Listen != "").Room(nil))
}

func (e *Exam) checkRoom(check string, room supervision.Room) {
	switch wanted := e.Settings.MaxWorkers; {
	case room.Resource == "":
		e.note(check, OK, "no limit is visible")
	case room.Workers < wanted:
		e.note(check, Warn, "there is room for %d of %d workers: %s; raise the limit", room.Workers, wanted, room.Why)
	default:
		e.note(check, OK, "there is room for %d workers: %s", room.Workers, room.Why)
	}
}
