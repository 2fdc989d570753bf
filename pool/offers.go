package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// offerJobs gives idle children work. The oldest come first, so that the youngest can go idle and leave.
func (p *Pool) offerJobs(now time.Time) {
	for _, c := range p.children {
		if c.idle() && !p.offerTo(now, c) && c.serving() {
			return
		}
	}
}

func (p *Pool) offerTo(now time.Time, c *child) bool {
	if p.drain.requested || p.config.Settings.Once && p.claimedAny || p.count((*child).occupied) >= p.policy.Max {
		return false
	}
	offer := p.jobs.Take(now)
	if offer == nil {
		return false
	}
	if p.tooFull(c, offer) {
		p.jobs.Close(now, offer, true)
		p.config.Observer.Deferred(jobs.WorkerFull)
		c.retire(now, reasonMaxMemory)
		return false
	}
	message := &wire.Offer{IDs: offer.IDs, Ceiling: p.ceiling(c)}
	if now.Sub(p.contextAt) > 100*time.Millisecond {
		p.context, p.contextAt = p.config.Context(p.state(now)), now
	}
	if c.context != p.context {
		c.context, message.Context = p.context, p.context
	}
	c.offer, c.offered, c.heard = offer, now, now
	c.process.send(wire.Down{Offer: message})
	p.memory.stir()
	return true
}

// tooFull reports whether the job's usual peak fits a fresh worker and not this one.
func (p *Pool) tooFull(c *child, offer *backlog.Offer) bool {
	used, fresh := c.memory.PHP, c.fresh.Memory.PHP
	if offer.Kind == admission.Go {
		used, fresh = c.memory.Go, c.fresh.Memory.Go
	}
	room := p.config.Settings.MaxMemory - p.config.Settings.MemoryHeadroom - offer.Need
	return offer.Need > 0 && offer.Kind != admission.Executable && used > room && fresh <= room && p.restarts.bootError == ""
}

func (p *Pool) onMessage(now time.Time, c *child, message *wire.Up) {
	switch {
	case message.Done != nil && c.job != nil:
		p.onDone(now, c, message.Done)
	case message.Report != nil:
		p.onReport(now, c, message.Report)
	case message.Beat != nil:
		p.onBeat(now, c, message.Beat)
	case message.Ready != nil:
		p.onReady(now, c, message.Ready)
	case message.BootFailed != "":
		c.bootError = message.BootFailed
	case message.Abandon != nil:
		c.phase, c.reason, c.ending = stopping, reasonAbandoned, message.Abandon
		if message.Abandon.Unwritten {
			c.reason = reasonUnwritten // it leaves by itself, so that its site's shutdown hooks run
			c.returned, c.heard = true, now
		} else {
			c.process.kill()
		}
	case message.Leaving != "" && c.live():
		c.phase, c.reason, c.heard = stopping, message.Leaving, now
		if c.offer != nil { // it has not been tried
			p.jobs.Close(now, c.offer, true)
			c.offer = nil
		}
		p.reconcile(now)
	}
}

// onDone answers at once, since the child holds its result back for the commit that claims the next job.
func (p *Pool) onDone(now time.Time, c *child, done *wire.Done) {
	c.returned, c.memory, c.heard = true, done.Memory, now
	c.jobs++
	p.jobs.Vacate(c.job)
	p.checkWear(now, c)
	if p.shortOf != "" && p.count((*child).serving) > p.decision.Size {
		c.retire(now, reasonShortage) // under a backlog it would never go idle
	}
	if !c.serving() || !p.offerTo(now, c) {
		c.process.send(wire.Down{Offer: &wire.Offer{}})
	}
}

func (p *Pool) onBeat(now time.Time, c *child, beat *wire.Beat) {
	c.heard = now.Add(-beat.Age)
	if beat.Error != "" {
		p.onDatabaseError(now, c, beat)
	}
}

func (p *Pool) onReport(now time.Time, c *child, report *wire.Report) {
	c.heard, p.lastActivity = now, now
	if report.Finished != nil && c.job != nil {
		p.jobs.Close(now, c.job, false)
		c.job, c.returned, c.ending = nil, false, nil
		p.restarts.crashes = 0
		p.finish(now, report.Finished, report.Claimed == nil)
	}
	if report.Deferred != nil {
		p.jobs.Refused(now, report.Deferred)
	}
	if report.Answered && c.offer != nil {
		p.onAnswer(now, c, report)
	}
	if !c.busy() {
		if c.phase == stopping {
			c.stop(now)
		}
		p.reconcile(now)
	}
}

func (p *Pool) onAnswer(now time.Time, c *child, report *wire.Report) {
	offer := c.offer
	c.offer = nil
	if !report.Declined {
		p.failingClaims = failingClaims{}
	}
	switch {
	case report.Claimed != nil:
		p.jobs.Answer(now, offer, report.Claimed)
		c.job, c.jobStarted, c.restingRSS, p.claimedAny = offer, now, p.memory.trees[c.process.pid()], true
		if p.drain.aborted {
			c.end(nil)
		}
	case report.Deferred != nil:
		p.jobs.Answer(now, offer, &report.Deferred.Job)
		p.jobs.Close(now, offer, true)
	case report.Declined:
		p.jobs.Close(now, offer, false)
		p.jobs.Follow(now, &jobs.Finished{Job: offer.Candidate, Outcome: jobs.Unstarted}, false)
	default:
		p.jobs.Answer(now, offer, nil)
		p.jobs.Close(now, offer, false)
	}
}

func (p *Pool) finish(now time.Time, finished *jobs.Finished, hurry bool) {
	p.jobs.Follow(now, finished, hurry)
	p.config.Observer.Finished(*finished)
}

// end orders the running job ended: as a failure, or with its attempt refunded.
func (c *child) end(failure *jobs.Failure) {
	if c.running() && c.ending == nil {
		c.ending = &wire.End{JobID: c.job.ID, Failure: failure}
		c.process.send(wire.Down{End: c.ending})
	}
}
