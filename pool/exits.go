package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

const (
	// bootPatience is beyond the time that a child allows its site to load.
	bootPatience = 3 * time.Minute
	// takeBackAfter is how long an unanswered offer keeps its job from the other children.
	takeBackAfter = time.Second
)

// restarts paces the replacement of children that fail. It never gives up.
type restarts struct {
	crashes, bootFailures int
	notBefore             time.Time
	bootError             string // set from a failed start until a good one
	bootTime              time.Duration
	recycled              int // replacements that are owed a full quota
}

func (r *restarts) delay(now time.Time, failures int, longest time.Duration) {
	r.notBefore = now.Add(min(50*time.Millisecond<<min(failures-1, 10), longest))
}

type exit struct {
	clean           bool
	ending, printed string
}

// onExit classifies an exit once, for the restart policy, the log and the job's error alike.
func (p *Pool) onExit(now time.Time, c *child, e exit) {
	p.children = slices.DeleteFunc(p.children, func(other *child) bool { return other == c })
	p.memory.stir()
	reason, level := c.reason, slog.LevelInfo
	switch {
	case c.phase == booting:
		reason = reasonBootFailed
		p.onBootFailure(now, cmp.Or(c.bootError, "it ended before it was ready: "+e.ending+" "+e.printed))
	case c.ending != nil || c.reason == reasonFrozen:
		reason, level = cmp.Or(reason, reasonAbandoned), slog.LevelWarn
	case !e.clean && (c.live() || c.busy()) || c.running():
		reason, level = reasonCrashed, slog.LevelError
		if now.Sub(c.readyAt) > 10*time.Second {
			p.restarts.crashes = 0
		}
		if p.restarts.crashes++; p.restarts.crashes > 1 {
			p.restarts.delay(now, p.restarts.crashes-1, time.Second)
		}
	case c.live():
		reason = reasonSignalled
	}
	p.config.Observer.Exited(reason)
	p.config.Log.Log(context.Background(), level, "worker exited", "pid", c.process.pid(), "reason", reason, "how", e.ending, "jobs", c.jobs)
	if c.busy() {
		p.settleFor(now, c, e)
	}
	p.reconcile(now)
}

func (p *Pool) onBootFailure(now time.Time, why string) {
	if why != p.restarts.bootError {
		message := "a worker failed to start; trying again"
		if p.count(func(c *child) bool { return c.serving() && c.outgoing == reasonReload }) > 0 {
			message = "reload failed; the old workers go on, and it is tried again"
		}
		p.config.Log.Error(message, "error", why)
	}
	p.restarts.bootError = why
	p.restarts.bootFailures++
	p.restarts.delay(now, p.restarts.bootFailures+1, 5*time.Second)
	if (p.config.Flush || p.config.Settings.Once) && p.count((*child).serving) == 0 {
		p.failure = errors.New("a worker failed to start: " + why)
		p.beginDrain(now, true)
	}
}

// settleFor has the claim of a dead child settled. Its jobs stay taken until then.
func (p *Pool) settleFor(now time.Time, c *child, e exit) {
	death := jobs.Death{Owner: c.owner}
	if c.job != nil {
		death.Started = c.job.ID
		death.Ending.Failure = &jobs.Failure{
			Message: "the worker died during the job: " + e.ending, Class: jobs.ClassCrash, Trace: e.printed, Duration: now.Sub(c.jobStarted),
		}
		if c.ending != nil {
			death.Ending = jobs.Ending{Failure: c.ending.Failure, Result: c.ending.Result}
		}
	}
	p.orphans++
	go func() {
		finished := p.config.Upkeep.Settle(death)
		p.post(context.Background(), func(now time.Time) {
			p.orphans, p.lastActivity = p.orphans-1, now
			if c.job != nil {
				p.jobs.Close(now, c.job, false)
			}
			if c.offer != nil {
				p.jobs.Close(now, c.offer, true)
			}
			if finished != nil {
				p.finish(now, finished, true)
			}
			p.reconcile(now)
		})
	}()
}

// endOverdue kills the children that have been silent for too long.
func (p *Pool) endOverdue(now time.Time) {
	// If it is we who were stopped, their news is still in the sockets.
	stalled := now.Sub(p.lastTurn) > max(p.lease.Renew(), 2*tickEvery)
	p.lastTurn = now
	for _, c := range p.children {
		if c.offer != nil && now.Sub(c.offered) > takeBackAfter {
			p.jobs.Close(now, c.offer, true)
		}
		var patience time.Duration
		switch {
		case c.running():
			patience = p.lease.EndChild()
		case c.busy():
			patience = p.lease.EndChild() + 4*p.lease.Patience() // it may be waiting for a connection to time out
		case c.phase == booting:
			patience = bootPatience
		case c.phase == stopping:
			patience = exitPatience
		default:
			continue
		}
		if stalled {
			c.heard = slices.MaxFunc([]time.Time{c.heard, now.Add(p.lease.Renew() - patience)}, time.Time.Compare)
		}
		if silence := now.Sub(c.heard); silence > patience {
			p.killFrozen(c, silence)
		}
	}
}

func (p *Pool) killFrozen(c *child, silence time.Duration) {
	if c.phase != booting {
		c.phase, c.reason = stopping, reasonFrozen
	}
	if c.job != nil && c.ending == nil {
		c.ending = &wire.End{JobID: c.job.ID}
		// In an outage the silence is the database's, and the attempt is refunded.
		if contact := p.contact(); !contact.IsZero() && contact.Before(c.heard) {
			c.ending.Failure = &jobs.Failure{Class: jobs.ClassCrash,
				Message: "the worker was frozen for " + silence.Round(time.Millisecond).String() + " and was killed"}
		}
	}
	c.process.kill()
}
