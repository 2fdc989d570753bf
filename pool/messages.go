package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// onMessage ignores a message that the child's state has overtaken, as the Ready of one that has been killed.
func (p *Pool) onMessage(now time.Time, c *child, message *wire.Up) {
	switch {
	case message.Done != nil && c.can(returnedJob):
		p.onDone(now, c, message.Done)
	case message.Report != nil:
		p.onReport(now, c, message.Report)
	case message.Alone != nil && c.job != nil:
		p.onAlone(now, c, message.Alone)
	case message.Beat != nil:
		p.onBeat(now, c, message.Beat)
	case message.Ready != nil && c.can(becameReady):
		p.onReady(now, c, message.Ready)
	case message.BootFailed != "":
		c.bootError, c.metMaintenance = message.BootFailed, message.InMaintenance
		if message.Mismatch {
			p.restarts.mismatch = message.BootFailed
		}
	case message.Abandon != nil && c.job != nil:
		p.onAbandon(now, c, message.Abandon)
	case message.Site != nil && p.config.Sites != nil:
		p.config.Sites.Hear(now, message.Site)
	case message.Residents != nil:
		p.onResidents(now, c, *message.Residents)
	case message.Renewing:
		c.renewing, c.heardAt = true, now
		p.sampler.noteChange()
	case message.Renewed != nil:
		c.renewing, c.hasUpdated, c.memory = false, false, *message.Renewed
		p.lastActivity = now // a shutdown hook may have added jobs
	case message.Leaving != "" && !c.retiring():
		p.onLeaving(now, c, exitReason(message.Leaving))
	}
}

func (p *Pool) onReady(now time.Time, c *child, ready *wire.Ready) {
	if p.restarts.failing() {
		p.config.Log.Info("workers start again")
	}
	if p.config.Start.Network { // it has no PHP yet, and will have one for any job
		ready.Resident, ready.Memory.PHP = ready.Resident+p.memory.SiteSize, p.memory.SiteHeap
	}
	c.move(becameReady)
	c.fresh, c.memory, c.readyAt = *ready, ready.Memory, now
	p.restarts.noteBoot(now.Sub(c.spawnedAt))
	p.memory.fresh = *ready
	p.sampler.noteChange()
	p.config.Backlog.SetChild(ready)
	p.config.Log.Info("worker ready", "pid", c.process.pid(), "took", p.restarts.bootTime.Round(time.Millisecond))
}

func (p *Pool) onBeat(now time.Time, c *child, beat *wire.Beat) {
	c.heardAt = now.Add(-beat.Age)
	if beat.Error != "" {
		p.onDatabaseError(now, c, beat)
	}
}

// onAbandon hears that the child leaves its job to us. That is settled once the child has exited.
func (p *Pool) onAbandon(now time.Time, c *child, end *wire.End) {
	c.job.end = end
	if !end.Unwritten {
		c.reason = reasonStuck
		c.process.kill()
		return
	}
	// It leaves by itself, so that its site's shutdown hooks run.
	c.reason, c.heardAt = reasonUnwritten, now
	if c.running() {
		c.move(returnedJob)
	}
}

// onLeaving hears that the child exits of its own accord, and so need not be told to.
func (p *Pool) onLeaving(now time.Time, c *child, reason exitReason) {
	c.reason, c.heardAt = reason, now
	if c.state == claiming {
		p.config.Backlog.Resolve(now, c.offer, source.Withdrawn{}) // it has not been tried
		c.move(claimedNone)
		c.offer = nil
	}
	c.move(letGo)
}
