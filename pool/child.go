package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

type phase int

const (
	booting phase = iota
	serving
	stopping
)

// The reasons for which a child exits, as the log and the metrics give them.
const (
	reasonDrained    = "drained"
	reasonIdle       = "idle"
	reasonMaxJobs    = "max_jobs"
	reasonMaxMemory  = "max_memory"
	reasonReload     = "reload"
	reasonPressure   = "memory_pressure"
	reasonShortage   = "shortage"
	reasonSignalled  = "signalled"
	reasonAbandoned  = "handler_stuck"
	reasonUnwritten  = "result_unwritten"
	reasonFrozen     = "frozen"
	reasonCrashed    = "crashed"
	reasonBootFailed = "boot_failed"
)

// exitPatience is how long a child that has nothing left to do may take to exit.
const exitPatience = 10 * time.Second

// child is what the loop knows of one worker.
type child struct {
	process process
	owner   uint64 // the key of its claim
	phase   phase
	reason  string // why it is stopping
	// outgoing is set on a child that serves only until its replacement is ready.
	outgoing  string
	bootError string

	offer      *backlog.Offer // sent and not yet answered
	job        *backlog.Offer // claimed and not yet settled
	returned   bool           // the job's handler has returned
	ending     *wire.End      // the order that ends the job
	jobs       int
	quota      int
	context    string
	memory     wire.Memory
	fresh      wire.Ready
	restingRSS int64 // its tree's size before the job

	spawned, readyAt, offered, jobStarted, heard time.Time
}

// process is a child's process. Tests put a fake in its place.
type process interface {
	pid() int
	send(wire.Down)
	terminate()
	kill()
}

func (c *child) busy() bool    { return c.offer != nil || c.job != nil }
func (c *child) idle() bool    { return c.phase == serving && !c.busy() }
func (c *child) live() bool    { return c.phase != stopping }
func (c *child) serving() bool { return c.phase == serving }
func (c *child) running() bool { return c.job != nil && !c.returned }

// occupied counts towards the maximum: its handler runs, or may be about to.
func (c *child) occupied() bool { return c.offer != nil || c.running() }

// retire offers the child nothing more. It is told to stop once it has settled its job, since a
// child that has been told gives up on a database that stays away.
func (c *child) retire(now time.Time, reason string) {
	if c.phase == stopping {
		return
	}
	wasBooting := c.phase == booting
	c.phase, c.reason = stopping, reason
	if wasBooting {
		c.process.kill()
	} else if !c.busy() {
		c.stop(now)
	}
}

func (c *child) stop(now time.Time) {
	if !c.busy() {
		c.heard = now
	}
	c.process.send(wire.Down{Stop: true})
	c.process.terminate()
}
