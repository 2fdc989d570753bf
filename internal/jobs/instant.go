package jobs

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a time that means the same to every process of a machine, however long it takes to tell, and whatever is done to the clock.
type Instant time.Duration

func instantNow() Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return Instant(now.Nano())
}

// epoch is one moment by both clocks.
var epoch, epochInstant = time.Now(), instantNow()

// InstantOf converts a time of this process.
func InstantOf(t time.Time) Instant { return epochInstant + Instant(t.Sub(epoch)) }

// Time converts it back.
func (i Instant) Time() time.Time { return epoch.Add(time.Duration(i - epochInstant)) }
