package doctor

import (
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
)

// Service is how the pool that doctor checks is run, or would be. The zero value is a pool that has yet to be given a supervisor.
type Service struct {
	// Unit is set if systemd runs it, or would.
	Unit *systemd.Unit
	// Control is the socket of a running pool that has said what flags it has.
	Control string
	// IsHost says that a host would, which has read the Crontab as root.
	IsHost  bool
	Crontab []crontab.Line
	// Fault is why it is not known whether there is a unit, or what that sets.
	Fault error
	// IsOutdated says that the unit's variables or flags have changed since its pool started.
	IsOutdated bool
	// Given is the settings that doctor has been given, and that the unit or the running pool lacks.
	Given []GivenSetting
}

// GivenSetting is a variable and its value. Flag is set if it was typed as one.
type GivenSetting struct {
	Variable, Flag, Value string
	// IsSecret says that Value only stands for it. It has no Flag, since ps shows those.
	IsSecret bool
}

func (e *Exam) noteService() {
	const check = "service"
	switch unit := e.service.Unit; {
	case e.service.Fault != nil:
		e.note(check, Warn, "the pool is checked without all the settings of its systemd unit: %v; run doctor as root", e.service.Fault)
	case unit != nil && unit.HasChangedOnDisk:
		e.note(check, Warn, "the files of %s have changed, and the pool is checked with what they said before", unit.Name)
	case e.service.IsOutdated:
		e.note(check, Warn, "the pool is checked with the settings of %s, which is running with older ones", unit.Name)
	case unit != nil:
		e.note(check, OK, "the pool is checked with the settings of %s, which %s", unit.Name, describeUnit(unit))
	case e.service.Control != "":
		e.note(check, OK, "the pool is checked with the flags of the one that runs at %s", e.service.Control)
	}
}

func describeUnit(unit *systemd.Unit) string {
	state, atBoot := "is not running", "does not start"
	switch {
	case unit.IsReady:
		state = "is running"
	case unit.IsActive:
		state = "is starting or stopping"
	}
	if unit.IsEnabled {
		atBoot = "starts"
	}
	return fmt.Sprintf("%s, and %s at boot", state, atBoot)
}
